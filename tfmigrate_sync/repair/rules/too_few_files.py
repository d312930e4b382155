"""A dataset of one file is shared out by its examples."""

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import too_few_files
from tfmigrate_sync.repair.editor import Editor
from tfmigrate_sync.repair.helpers import sharded_by_examples
from tfmigrate_sync.repair.rules import Stage

FINDING = too_few_files.CODE
STAGE = Stage.SHARDING


def apply(editor: Editor, findings: list[Finding]) -> None:
    for finding in findings:
        dataset = finding.evidence
        editor.need_helper(dataset, sharded_by_examples)
        editor.code.document(dataset).wrap(dataset, f"{sharded_by_examples.__name__}(", ")")
        editor.note(finding, "every worker now reads this dataset, and takes its share of each batch")
