"""Runs a program in this process, as `python script.py` would have in its day."""

import ast
import builtins
import linecache
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import MAGIC_NUMBER, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from tfmigrate_sync.source import habits
from tfmigrate_sync.source.imports import is_library, script_folder
from tfmigrate_sync.source.notebook import is_notebook
from tfmigrate_sync.source.program import Module, Program, read_module
from tfmigrate_sync.source.rewrite import HABITS, keep_old_meaning

Transform = Callable[[ast.Module, Module], ast.Module]


def run_script(program: Program, transform: Transform | None = None) -> None:
    """Runs the script as `__main__`. The caller has set `sys.argv`, and gets whatever the script raises."""
    finder = _Finder(program, transform)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    sys.path.insert(0, str(script_folder(program.script)))
    for module in program.modules[1:]:
        # A fresh interpreter would not have imported the library that one of the user's files is named after.
        sys.modules.pop(module.name, None)

    if program.old_libraries:
        habits.restore_standard_library()

    for module in _unwritten(program):  # for tracebacks and AutoGraph; with no time, an entry is never checked
        linecache.cache[str(module.path)] = len(module.text), None, module.text.splitlines(True), str(module.path)

    main = ModuleType("__main__")
    if is_notebook(program.script):
        vars(main)["display"] = print
    loader = _Loader(program.modules[0], program, transform)
    vars(main).update(__file__=str(program.script), __loader__=loader, __builtins__=builtins)
    sys.modules["__main__"] = main
    loader.exec_module(main)


def _unwritten(program: Program) -> list[Module]:
    return [module for module in program.modules if program.notebook and module.path in program.notebook.files]


class _Loader(SourceFileLoader):
    """Compiles a module's text under its real file name, and neither reads nor writes bytecode."""

    def __init__(self, module: Module, program: Program, transform: Transform | None) -> None:
        super().__init__(module.name, str(module.path))
        self._module = module
        self._old_libraries = program.old_libraries
        self._transform = transform

    def get_code(self, fullname: str) -> CodeType:
        with warnings.catch_warnings(action="ignore"):  # about escapes and `is`, which were fine when written
            tree = ast.parse(self._module.text, self.path)
            if self._transform:
                tree = self._transform(tree, self._module)
            tree = keep_old_meaning(tree, self._module, self._old_libraries)
            return compile(tree, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)[HABITS] = habits
        exec(self.get_code(module.__name__), vars(module))


class _Finder:
    """Finds modules where Python would, and takes over those that are the user's."""

    def __init__(self, program: Program, transform: Transform | None) -> None:
        self._program = program
        self._transform = transform
        self._known = {(os.path.realpath(module.path), module.name): module for module in program.modules}
        self._unwritten = {module.name: module for module in _unwritten(program)}
        self._foreign_roots = {Path(entry).resolve() for entry in sys.path if entry}
        self._foreign_roots.discard(script_folder(program.script).resolve())

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if cell := self._unwritten.get(name):
            return spec_from_file_location(name, cell.path, loader=_Loader(cell, self._program, self._transform))
        spec = PathFinder.find_spec(name, path, target)
        if not spec and any(each.startswith(f"{name}.") for each in self._unwritten):
            return ModuleSpec(name, None, is_package=True)
        if spec and spec.origin and spec.submodule_search_locations and _is_stale_bytecode(Path(spec.origin)):
            # All that is left of an `__init__.py` that Python 2 compiled. The folder is a package without it.
            folders, spec = spec.submodule_search_locations, ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations = folders
        elif spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            module = self._users_module(name, Path(spec.origin))
            if module:
                spec.loader = _Loader(module, self._program, self._transform)
        return spec

    def _users_module(self, name: str, path: Path) -> Module | None:
        if is_library(path):
            return None
        if known := self._known.get((os.path.realpath(path), name)):
            return known
        # Imported by a computed name or path, which reading the source could not follow.
        root = path.absolute().parents[name.count(".") + (path.name == "__init__.py")]
        if root.resolve() in self._foreign_roots or name.startswith("tfmigrate_"):
            return None
        return read_module(path, name, self._program.modules[0].python2)


def _is_stale_bytecode(path: Path) -> bool:
    return path.suffix == ".pyc" and not path.read_bytes().startswith(MAGIC_NUMBER)
