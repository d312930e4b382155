"""A legacy script whose tasks cannot be planned, so that `convert` will refuse it."""

from collections.abc import Iterator
from itertools import islice

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job

CODE = "TM108"

MOST_NEIGHBOURS = 64  # planning a script that is a fixed task reads every script beside it


def find(subject: Subject) -> Iterator[Finding]:
    """A refusal that an option or an argument would lift is no fault of the script."""
    if subject.style != "legacy" or subject.program.notebook:
        return
    script = subject.program.script
    is_fixed = any(not each[part].sources for each in subject.study.survey.of("server") for part in ("job", "index"))
    if is_fixed and any(islice(script.parent.glob("*.py"), MOST_NEIGHBOURS, None)):
        return
    try:
        plan_job(Job(script, subject.arguments))
    except Refusal as refusal:
        if "--" not in refusal.message and refusal.location and refusal.location.line:
            effect = f"`convert` and `run` will refuse this script: {refusal.message}"
            fix = "let each process take its job and index from flags or from TF_CONFIG"
            yield Finding(subject.location(refusal.location), CODE, effect, fix)
