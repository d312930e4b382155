"""From a TensorFlow 2 program to the files of its repaired copy. It runs nothing and writes nothing."""

import difflib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from tfmigrate_sync.check.checker import findings_of
from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import curly_quotes, keras_3_fit, mistyped_argument, undefined_name
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.convert.conversion import Remark
from tfmigrate_sync.convert.notebook import Restart
from tfmigrate_sync.convert.packaging import as_utf8, requirements
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.repair.editor import Editor
from tfmigrate_sync.repair.rules import all_rules
from tfmigrate_sync.source.magics import indentation
from tfmigrate_sync.source.program import Program, load_program, program_from

_TYPOS = (curly_quotes.CODE, undefined_name.CODE, mistyped_argument.CODE)


@dataclass(frozen=True)
class Repaired:
    files: dict[Path, str]  # by their paths inside the output folder
    root: Path  # the original's folder that the output folder stands for
    script: Path
    remarks: list[Remark]
    restarts: list[Restart]  # for the notebook, if the program comes from one
    needs_keras_2: bool

    @property
    def is_whole(self) -> bool:
        return all(remark.code != "LEFT" for remark in self.remarks)


def repair(program: Program, arguments: tuple[str, ...] = ()) -> Repaired:
    """Each rule sees the program as the earlier ones left it, since one fault can hide another."""
    subject = Subject(program, arguments)
    findings = findings_of(subject) + _in_other_cells(program)
    if typo := next((each for each in findings if each.code in _TYPOS), None):
        raise Refusal(f"`convert` does not guess at a typo: {typo.message}", typo.location)
    original = {module.path: module.text for module in program.modules}
    texts, remarks, restarts = dict(original), [], []

    def remark(finding: Finding, code: str, message: str) -> Remark:
        at = finding.location
        return Remark(_before_edits(at, original[at.path], texts[at.path]) if not at.cell else at, code, message)

    for rule in all_rules():
        if not (own := [each for each in findings if each.code == rule.FINDING]):
            continue
        rule.apply(editor := Editor(subject), own)
        remarks += [remark(finding, "CHANGED", f"{finding.code} {change}") for finding, change in editor.changes]
        restarts += editor.restarts
        findings = [each for each in findings if each not in dict(editor.changes)]
        if edited := editor.texts():
            texts |= edited
            subject = Subject(replace(program_from(program.script, texts), notebook=program.notebook), arguments)
            findings = [each for each in findings if each.location.cell] + _in_modules(subject)
    remarks += [remark(each, "LEFT", each.message) for each in findings]

    root = Path(os.path.commonpath([path.parent for path in texts]))
    files = {path.relative_to(root): as_utf8(text) for path, text in texts.items()}
    needs_keras_2 = subject.mentions(rf"{keras_3_fit.SWITCH}|\btf_keras\b")
    # tensorflow_datasets imports a package that it does not declare.
    unseen = {"tf_keras": needs_keras_2, "importlib_resources": subject.mentions("tensorflow_datasets")}
    implied = {Path(): "".join(f"import {name}\n" for name, is_needed in unseen.items() if is_needed)}
    files[Path("requirements.txt")] = requirements(files | implied).replace("_", "-")
    return Repaired(files, root, program.script.relative_to(root), sorted(remarks), restarts, needs_keras_2)


def _in_modules(subject: Subject) -> list[Finding]:
    return [each for each in findings_of(subject) if not each.location.cell]


def _in_other_cells(program: Program) -> list[Finding]:
    """The findings on the lines with which a notebook starts the script."""
    if not program.notebook or program.script == program.notebook.path:
        return []
    kernel = Subject(load_program(program.notebook.path, program.notebook))
    return [each for each in findings_of(kernel) if each.location.cell]


def _before_edits(location: Location, original: str, edited: str) -> Location:
    """A line is known by its text, since edits move it, indent it or change it a little."""
    old, new = original.split("\n"), edited.split("\n")
    line = new[location.line - 1]
    (text,) = difflib.get_close_matches(line.strip(), {each.strip() for each in old}, 1, 0)
    rows = [row for row, each in enumerate(old) if each.strip() == text]
    row = rows[min(sum(each.strip() == text for each in new[: location.line - 1]), len(rows) - 1)]
    before = line[: location.column - 1].lstrip()
    return Location(location.path, row + 1, 1 + len(indentation(old[row])) + len(before) * text.startswith(before))
