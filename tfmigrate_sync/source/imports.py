"""Where the user's own modules are: beside the script, or in folders that it adds to `sys.path`."""

import ast
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from tfmigrate_sync.source.text import dotted_name

_PATH_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(os.path, name) for name in ("abspath", "dirname", "expanduser", "join", "normpath", "realpath")},
    **{"absolute": os.path.abspath, "resolve": os.path.realpath, "getcwd": os.getcwd, "split": os.path.split},
    **{"Path": os.path.join, "str": str},
}


def absolute_name(node: ast.ImportFrom, package: str) -> str:
    """The module that a `from ... import` in `package` names."""
    parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
    return ".".join(filter(None, [*parents, node.module]))


def imported_names(tree: ast.Module, package: str) -> Iterator[str]:
    """Every dotted name that might be a module which the code imports, with its parent packages first."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                names = [alias.name for alias in aliases]
            case ast.ImportFrom(names=aliases):
                names = [f"{absolute_name(node, package)}.{alias.name}" for alias in aliases]
            case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
                names = [name] if dotted_name(function).endswith(("import_module", "__import__")) else []
            case ast.Call(func=function, args=[computed, *_]) if dotted_name(function).endswith("import_module"):
                texts = [each.value for each in ast.walk(computed) if isinstance(each, ast.Constant)]
                names = [f"{found[1]}.*" for text in texts[:1] if (found := re.match(r"([\w.]+)\.", str(text)))]
            case _:
                continue
        for name in names:
            parts = name.split(".")
            yield from (".".join(parts[: length + 1]) for length in range(len(parts)))


def script_folder(script: Path) -> Path:
    """The first entry of `sys.path`. For a script that is a link, Python takes the folder of its target."""
    return (script.resolve() if script.is_symlink() else script).parent


def is_library(path: Path) -> bool:
    """Whether a file or folder belongs to Python or to an installed package."""
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or path.is_relative_to(
        Path(os.__file__).parent
    )


def is_installed(name: str) -> bool:
    if name in sys.stdlib_module_names:
        return True
    spec = PathFinder.find_spec(name, [entry for entry in sys.path if is_library(Path(entry))])
    return spec is not None and spec.origin is not None


@dataclass
class SearchPath:
    """The part of `sys.path` that holds the user's code."""

    folders: list[Path] = field(default_factory=list)
    unwritten: Collection[Path] = ()  # files that only a notebook holds

    @classmethod
    def of(cls, script: Path, unwritten: Collection[Path] = ()) -> "SearchPath":
        named = [Path(entry).absolute() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        own = [folder for folder in named if not any(folder.glob("*.dist-info"))]
        return cls([script_folder(script), *own], unwritten)

    def find(self, name: str) -> Path | None:
        parts = name.split(".")
        if parts[0] in sys.builtin_module_names or not all(part.isidentifier() for part in parts):
            return None
        for folder in self.folders:
            base = folder.joinpath(*parts)
            for path in (base / "__init__.py", base.with_suffix(".py")):
                if path in self.unwritten or (os.path.isfile(path) and not is_library(path)):
                    # A folder without __init__.py gives way to an installed package of its name.
                    plain_folder = len(parts) > 1 and not (folder / parts[0] / "__init__.py").is_file()
                    return None if plain_folder and is_installed(parts[0]) else path
        return None

    def expanded(self, name: str) -> list[str]:
        """`models.*` stands for the modules among which a script chooses as it runs."""
        if not name.endswith(".*"):
            return [name]
        files = [file for folder in self.folders for file in folder.joinpath(*name.split(".")[:-1]).glob("[!_]*.py")]
        return sorted({name.replace("*", file.stem) for file in files})

    def follow_edits(self, tree: ast.Module, path: Path) -> None:
        """Adds the folders that a module puts on `sys.path`, where they can be told without running it."""
        names: dict[str, Any] = {"__file__": str(path), "os.pardir": "..", "os.path.pardir": "..", "os.sep": os.sep}
        names["sys.path"] = [str(folder) for folder in self.folders[:1]]
        for node in ast.walk(tree):
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    names[name] = _path_value(value, names)
                case ast.Expr(value=ast.Call(func=function, args=[*_, added])):
                    if dotted_name(function) in ("sys.path.append", "sys.path.extend", "sys.path.insert"):
                        self._add(_path_value(added, names), first=dotted_name(function).endswith("insert"))
                case ast.AugAssign(target=target, value=added) | ast.Assign(targets=[target], value=added):
                    if dotted_name(target) == "sys.path":
                        self._add(_path_value(added, names), first=False)

    def _add(self, added: object, first: bool) -> None:
        for entry in added if isinstance(added, list) else [added]:
            if isinstance(entry, str) and (folder := Path(os.path.abspath(entry))) not in self.folders:
                self.folders.insert(0 if first else len(self.folders), folder)


def _path_value(node: ast.expr, names: dict[str, Any]) -> Any:
    """The value of an expression that builds a path, or None."""
    try:
        match node:
            case ast.Constant(value=value):
                return value
            case ast.List(elts=items):
                return [_path_value(item, names) for item in items]
            case ast.Attribute(value=owner, attr="parent"):
                return os.path.dirname(_path_value(owner, names))
            case ast.Attribute(value=owner, attr="parents"):
                return [str(parent) for parent in Path(_path_value(owner, names)).parents]
            case ast.Subscript(value=owner, slice=index):
                return _path_value(owner, names)[_path_value(index, names)]
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                total = _path_value(left, names) + _path_value(right, names)
                return total if len(total) < 4096 else None
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return os.path.join(_path_value(left, names), _path_value(right, names))
            case ast.Call(func=function, args=args):
                name = dotted_name(function).rpartition(".")[2]
                if name in ("absolute", "resolve") and isinstance(function, ast.Attribute):
                    args = [function.value]
                values = [_path_value(arg, names) for arg in args]
                return None if None in values else _PATH_FUNCTIONS[name](*values)
        return names.get(dotted_name(node))
    except (LookupError, TypeError, ValueError):
        return None
