"""Several tasks on one host, none of which limits its GPUs."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.hosts import Experiments, shape_of

CODE = "TM107"

_LIMITS = "CUDA_VISIBLE_DEVICES|allow_growth|ALLOW_GROWTH|memory_fraction|memory_growth|visible_device|device_count"


def find(subject: Subject) -> Iterator[Finding]:
    if subject.style != "legacy" or subject.mentions(_LIMITS) or not (servers := subject.study.survey.of("server")):
        return
    if any("CUDA_VISIBLE_DEVICES" in module.text for module in subject.program.modules):
        return  # a comment tells how to start the tasks
    with suppress(Refusal):
        shape = shape_of(Experiments(subject.study).untouched()[0])
        hosts = Counter(each.rpartition(":")[0] for addresses in shape.values() for each in addresses or [] if each)
        for host, count in hosts.most_common(1):
            if count > 1:
                effect = f"{count} tasks share {host}, and each takes all the memory of every GPU that it sees there"
                fix = "give each its own CUDA_VISIBLE_DEVICES, and a ps an empty one, as `tfmigrate run` does"
                yield Finding(subject.location(servers[0].at), CODE, effect, fix)
