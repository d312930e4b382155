"""A server that outlives its job."""

from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject

CODE = "TM106"


def find(subject: Subject) -> Iterator[Finding]:
    """Under ParameterServerStrategy that is how TensorFlow wants it, so only legacy scripts count."""
    if subject.style != "legacy" or subject.mentions(r"\.(terminate|kill)\(|\bdaemon\b|setDaemon"):
        return
    for join in subject.study.survey.of("join"):
        effect = "`join` never returns, so this server keeps its port and memory after the workers have finished"
        fix = "have it wait on a shared queue that each worker writes to at its end; `tfmigrate run` stops it for you"
        yield Finding(subject.location(join.at), CODE, effect, fix)
