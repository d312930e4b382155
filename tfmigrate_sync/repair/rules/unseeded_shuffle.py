"""A shuffle gets a seed. The order still changes from epoch to epoch, and does so alike on all workers."""

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import unseeded_shuffle
from tfmigrate_sync.repair.editor import Editor
from tfmigrate_sync.repair.rules import Stage

FINDING = unseeded_shuffle.CODE
STAGE = Stage.CALLS


def apply(editor: Editor, findings: list[Finding]) -> None:
    for finding in findings:
        call = finding.evidence
        if len(call.args) < 2 and all(keyword.arg not in ("seed", None) for keyword in call.keywords):
            editor.code.document(call).add(call, "seed=0")
            editor.note(finding, "`shuffle` has a seed, so the workers share out one order of the examples")
