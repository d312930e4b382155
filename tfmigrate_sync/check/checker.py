"""Applies the rules to files, notebooks and folders."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import all_rules, curly_quotes, fixed_index, unreadable
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.notebook import Notebook, is_notebook, read_notebook
from tfmigrate_sync.source.program import load_program
from tfmigrate_sync.source.text import TOO_DEEP, read_text

_NOT_THE_USERS = re.compile(r"\..*|__pycache__|node_modules|(site|dist)-packages")


def check(paths: Iterable[Path]) -> list[Finding]:
    """A module is checked with the script that imports it, and on its own only if it may be a script too."""
    files = list(dict.fromkeys(file for path in paths for file in _files(Path(os.path.abspath(path)))))
    imported, guarded = _imports_and_scripts(files)
    fixed_index.forget_folders()
    found: dict[tuple[Location, str], Finding] = {}
    covered: set[Path] = set()
    for file in sorted(files, key=lambda file: file.stem in imported or file.stem == "__init__"):
        if file not in covered or file in guarded:
            for finding in _check_notebook(file) if is_notebook(file) else _check_script(file, None, covered):
                found.setdefault((finding.location, finding.code), finding)
    return sorted(found.values())


def findings_of(subject: Subject) -> list[Finding]:
    """Their places are in the program's modules, and not yet in a notebook's cells."""
    found = (finding for rule in all_rules() if hasattr(rule, "find") for finding in rule.find(subject))
    kept = {(each.location, each.code): each for each in found if not subject.excuses(each.location, each.code)}
    return sorted(kept.values())


def from_refusal(refusal: Refusal, script: Path, notebook: Notebook | None = None) -> Finding:
    """The finding for a program that cannot be read."""
    location, line = refusal.location or Location(script), ""
    if notebook and (location.cell or location.path in notebook.files):
        line = notebook.line(location := notebook.locate(location))
    else:
        with suppress(Refusal, IndexError):
            line = read_text(location.path).split("\n")[location.line - 1]
    location = replace(location, line=location.line or 1, column=location.column or 1)
    return curly_quotes.in_syntax(refusal.message, location, line) or unreadable.because(refusal.message, location)


def _check_script(script: Path, notebook: Notebook | None, covered: set[Path]) -> list[Finding]:
    try:
        program = load_program(script, notebook)
        covered.update(module.path for module in program.modules if not notebook or module.path in notebook.files)
        found = findings_of(Subject(program))
    except Refusal as refusal:
        return [from_refusal(refusal, script, notebook)]
    except RecursionError:
        return [from_refusal(Refusal(TOO_DEEP), script, notebook)]
    except Exception as error:  # code of a shape that an analysis does not know must not stop the other files
        return [from_refusal(Refusal(f"the analysis fails on it ({error!r}); leave the file out"), script, notebook)]
    return [replace(each, location=program.locate(each.location)) for each in found]


def _check_notebook(path: Path) -> list[Finding]:
    try:
        notebook = read_notebook(path)
    except Refusal as refusal:
        return [from_refusal(refusal, path)]
    covered: set[Path] = set()
    scripts = (entry for entry in notebook.entries if entry in notebook.files and entry not in covered)
    return [finding for script in scripts for finding in _check_script(script, notebook, covered)]


def _files(path: Path) -> Iterator[Path]:
    if not os.path.lexists(path):
        raise Refusal("no such file or folder", Location(path))
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        own = (name for name in folders if not _NOT_THE_USERS.fullmatch(name))
        folders[:] = sorted(name for name in own if not os.path.exists(Path(folder, name, "pyvenv.cfg")))
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        yield from (file for file in files if file.suffix == ".py" or is_notebook(file))


def _imports_and_scripts(files: list[Path]) -> tuple[set[str], set[Path]]:
    """At a glance: the words of all import lines, and the files that ask whether they are the script."""
    imported: set[str] = set()
    guarded = set()
    for file in (file for file in files if not is_notebook(file)):
        with suppress(Refusal):
            text = read_text(file)
            imported.update(re.findall(r"\w+", " ".join(re.findall(r"^[ \t]*(?:from|import) .*", text, re.MULTILINE))))
            guarded.update([file] * ("__main__" in text))
    return imported, guarded
