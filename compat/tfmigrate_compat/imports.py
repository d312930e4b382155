"""Hooks on importing.

The user's modules and installed libraries need different things under one name: a script's `tensorflow` is the old
API, while Keras's must stay the real package. So `sys.modules` is left alone, and import statements are answered
according to who makes them.
"""

import builtins
import functools
import importlib
import importlib.util
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from tfmigrate_compat.errors import ModuleNotProvided, NameNotProvided

_OWN_PACKAGES = ("tfmigrate_compat", "tfmigrate_sync")


def substitute(package: str, make: Callable[[], ModuleType]) -> None:
    """Answer imports of `package` by the user's modules from the module that `make` returns."""
    usual_import = builtins.__import__

    def import_statement(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top, *parts = name.split(".")
        # C code, such as pickle's, passes a list and its caller's globals, and needs the real module to be loaded.
        if top != package or level or isinstance(fromlist, list) or not _is_the_users(globals or {}):
            return usual_import(name, globals, locals, fromlist, level)
        root = make()
        try:
            module = functools.reduce(member, parts, root)
            for item in fromlist or ():
                if item != "*":
                    member(module, item)
        except NameNotProvided as error:
            raise ModuleNotProvided(str(error), name=name) from None
        except AttributeError as error:
            raise ModuleNotFoundError(f"cannot import from {name}: {error}", name=name) from None
        return module if fromlist else root

    builtins.__import__ = import_statement


def member(module: Any, name: str) -> Any:
    """An attribute of a module, or a submodule that has not been imported yet."""
    try:
        return getattr(module, name)
    except AttributeError:
        if "__path__" not in vars(module) or not importlib.util.find_spec(f"{module.__name__}.{name}"):
            raise
    return importlib.import_module(f"{module.__name__}.{name}")


def _is_the_users(importer: Mapping[str, Any]) -> bool:
    name, file = importer.get("__name__", ""), importer.get("__file__")
    if name == "__main__":
        return True
    if not isinstance(file, str) or name.partition(".")[0] in _OWN_PACKAGES:
        return False
    return not _is_installed(Path(file), name)


def _is_installed(file: Path, module_name: str) -> bool:
    depth = module_name.count(".") + (file.stem == "__init__")
    return depth < len(file.parents) and _holds_libraries(file.parents[depth])


@functools.cache
def _holds_libraries(folder: Path) -> bool:
    if folder == Path(sys.argv[0]).parent:  # the script's own, even if packages were installed into it
        return False
    return folder == Path(sysconfig.get_path("stdlib")) or any(folder.glob("*.dist-info"))


def when_imported(name: str, patch: Callable[[ModuleType], None]) -> None:
    """Call `patch` on a module as soon as it is loaded, which may be now or never."""
    if name in sys.modules:
        patch(sys.modules[name])
    else:
        sys.meta_path.insert(0, _PatchingFinder(name, patch))


class _PatchingFinder:
    def __init__(self, name: str, patch: Callable[[ModuleType], None]) -> None:
        self._name, self._patch = name, patch

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later_finders)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                execute(module)
                self._patch(module)

            spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec
