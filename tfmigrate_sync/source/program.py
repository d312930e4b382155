"""A script and the local modules that it imports."""

import ast
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.imports import SearchPath, imported_names, is_installed
from tfmigrate_sync.source.notebook import Notebook, is_notebook, read_notebook
from tfmigrate_sync.source.python2 import evidence
from tfmigrate_sync.source.text import bound_names, parse, read_text, syntax_refusal
from tfmigrate_sync.source.vocabulary import names_cluster


@dataclass(frozen=True)
class Module:
    path: Path  # absolute
    name: str  # dotted import name; "__main__" for the script
    text: str  # valid Python 3 with "\n" line ends, comments kept, every statement on its original line
    python2: bool
    classic_division: bool  # `/` floors integers; `text` still says `/`

    @property
    def package(self) -> str:
        return _package(self.path, self.name)


@dataclass(frozen=True)
class Program:
    script: Path  # absolute
    modules: tuple[Module, ...]  # the script first
    old_libraries: bool = True  # whether it runs with the habits of old NumPy and the standard library
    notebook: Notebook | None = field(default=None, compare=False)  # some modules are then not on the disk

    @property
    def names_cluster(self) -> bool:
        return any(names_cluster(module.text) for module in self.modules)

    def locate(self, location: Location) -> Location:
        """Where the user finds a place of one of the modules."""
        return self.notebook.locate(location) if self.notebook else location


@dataclass(frozen=True)
class _Draft:
    """A file that Python 3 can parse, before it is known which Python's library it expects."""

    text: str
    tree: ast.Module
    old_syntax: bool = False


def load_program(script: Path, notebook: Notebook | None = None) -> Program:
    """Of a notebook, the program that sets up its cluster. With `notebook`, the script may be any of its files."""
    script = script.absolute()
    if is_notebook(script) and not notebook:
        return _job_of(read_notebook(script))
    unwritten = {path: notebook.text(path) for path in notebook.files} if notebook else {}
    return replace(program_from(script, unwritten), notebook=notebook)


def _job_of(notebook: Notebook) -> Program:
    try:
        programs = (load_program(entry, notebook) for entry in notebook.entries)
        return next((each for each in programs if each.names_cluster), None) or load_program(notebook.path, notebook)
    except Refusal as refusal:
        raise Refusal(refusal.message, refusal.location and notebook.locate(refusal.location)) from None


def program_from(script: Path, texts: Mapping[Path, str]) -> Program:
    """`texts` take the place of what is on the disk."""

    @cache
    def draft(path: Path) -> _Draft:
        return _draft(path, texts[path] if path in texts else read_text(path))

    paths, relies_on_implicit_imports = _follow_imports(script, texts, lambda path, _: draft(path).tree)
    drafts = [draft(path) for path in paths.values()]
    defined = {name for each in drafts for name in bound_names(each.tree)}

    # One interpreter ran all the modules, so what shows in one holds for those that show nothing.
    versions = {_version(each, defined) for each in drafts}
    python2 = (2 in versions or relies_on_implicit_imports) and 3 not in versions

    @cache
    def module(path: Path, name: str) -> Module:
        return _finish(draft(path), path, name, defined, python2)

    if python2 or 2 in versions:  # translation has made relative imports explicit
        paths, _ = _follow_imports(script, texts, lambda path, name: parse(module(path, name).text, path))
    return Program(script, tuple(module(path, name) for name, path in paths.items()))


def read_module(path: Path, name: str, python2: bool = False) -> Module:
    """Reads one file. `python2` is what to assume if the file itself does not show its version."""
    path = path.absolute()
    return _finish(_draft(path, read_text(path)), path, name, set(), python2)


def _package(path: Path, name: str) -> str:
    return name if path.name == "__init__.py" and name != "__main__" else name.rpartition(".")[0]


def _follow_imports(
    script: Path, unwritten: Collection[Path], tree_of: Callable[[Path, str], ast.Module]
) -> tuple[dict[str, Path], bool]:
    """The local modules by name, and whether one is reached only by Python 2's implicit relative import."""
    search_path = SearchPath.of(script, unwritten)
    found = {"__main__": script}
    pending = ["__main__"]
    implicit = False
    for importer in pending:
        path, package = found[importer], _package(found[importer], importer)
        tree = tree_of(path, importer)
        search_path.follow_edits(tree, path)
        names = [each for written in imported_names(tree, package) for each in search_path.expanded(written)]
        for name in dict.fromkeys(names):
            located = search_path.find(name)
            if not located and package and not is_installed(name.partition(".")[0]):
                name = f"{package}.{name}"
                located = search_path.find(name)
                implicit = implicit or bool(located)
            if located and located not in found.values():
                found[name] = located
                pending.append(name)
    return found, implicit


def _draft(path: Path, original: str) -> _Draft:
    text = original
    if re.search(r"^ *\t", text, re.MULTILINE) and re.search(r"^\t* ", text, re.MULTILINE):
        from tfmigrate_sync.source.python2.translate import expand_indentation

        text = expand_indentation(text)
    try:
        tree = parse(original, path)
        return _Draft(text, tree if text == original else parse(text, path))
    except SyntaxError as error:
        as_python3 = error

    from tfmigrate_sync.source.python2.translate import modernise_syntax, rename_async

    if re.search(r"\basync\b", text) and not isinstance(as_python3, TabError):
        with suppress(SyntaxError):
            renamed = rename_async(text, path)
            return _Draft(renamed, parse(renamed, path))
    try:
        text = modernise_syntax(text, path)
        tree = parse(text, path)
    except SyntaxError as as_python2:
        # The Python that got further is the one that the file was written for.
        further = as_python2 if _only_python2_gets_past(as_python3, as_python2, original) else as_python3
        raise syntax_refusal(further, path) from None
    # A mix of both Pythons never ran. The keywords that translation gave to `print` are not the author's.
    if evidence.needs_python3(ast.parse(re.sub(r"\bprint\(", "print_(", text))):
        raise syntax_refusal(as_python3, path)
    return _Draft(text, tree, old_syntax=True)


def _only_python2_gets_past(as_python3: SyntaxError, as_python2: SyntaxError, text: str) -> bool:
    # For a bracket or string that is never closed, Python 3 names the opening line and fissix a later one.
    unclosed = "never closed" in as_python3.msg or "unterminated" in as_python3.msg
    return not unclosed and (as_python3.lineno or 0) < (as_python2.lineno or 0) <= text.count("\n") + 1


def _version(draft: _Draft, defined: set[str]) -> int | None:
    """The Python that a file shows it was written for. `defined` is what `import *` might bring in."""
    if draft.old_syntax:
        return 2
    if evidence.needs_python3(draft.tree):
        return 3
    if evidence.needs_python2(draft.tree, _bound(draft, defined)) or evidence.names_interpreter(draft.text, "python2"):
        return 2
    return 3 if evidence.names_interpreter(draft.text, "python3") else None


def _bound(draft: _Draft, defined: set[str]) -> set[str]:
    own = set(bound_names(draft.tree))
    return own | defined if "*" in own else own


def _finish(draft: _Draft, path: Path, name: str, defined: set[str], assume_python2: bool) -> Module:
    if (_version(draft, defined) or (2 if assume_python2 else 3)) == 3:
        return Module(path, name, draft.text, python2=False, classic_division=False)

    from tfmigrate_sync.source.python2.translate import modernise_library, modernise_syntax

    futures = evidence.futures(draft.tree)
    in_package = bool(_package(path, name)) and "absolute_import" not in futures
    try:
        # `print` alone and `print (a) % b` parse in both, with different meanings.
        text = draft.text if draft.old_syntax else modernise_syntax(draft.text, path)
        text = modernise_library(text, path, _bound(draft, defined), in_package)
        parse(text, path)
    except SyntaxError as error:
        raise syntax_refusal(error, path) from None
    return Module(path, name, text, python2=True, classic_division="division" not in futures)
