"""The support package of one conversion: the definitions that its code reaches, and no others."""

import ast
import copy
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import tfmigrate_compat
from tfmigrate_sync.convert.document import Document
from tfmigrate_sync.convert.imports import PACKAGE
from tfmigrate_sync.launch import linux, ports
from tfmigrate_sync.source import habits

ANY = "**"  # among parameters: takes any argument

KEYWORDS_ONLY = "*"
_FOLDER = Path(__file__).with_name("support")
_SERVERS = _FOLDER / "servers"
# Converted code and tfmigrate must agree on these, so there is one copy.
_RUNTIME = Path(tfmigrate_compat.__file__).parent
_ELSEWHERE = {
    "mnist": _RUNTIME / "data" / "mnist.py",
    "aggregate": _RUNTIME / "sync" / "aggregate.py",
    "hyperparameters": _RUNTIME / "api" / "contrib" / "training.py",
    **{
        name: _RUNTIME / "api" / "contrib" / f"{name}.py"
        for name in ("attention", "crf", "decoding", "more_cells", "adam_rows")
    },
    "modes": _RUNTIME / "api" / "modes.py",
    "vocabulary": _RUNTIME / "api" / "contrib" / "vocabulary.py",
    "pipes": _RUNTIME / "sync" / "pipes.py",
    "polling": _RUNTIME / "sync" / "polling.py",
    "habits": Path(habits.__file__),
    "ports": Path(ports.__file__),
    "linux": Path(linux.__file__),
}


def _path(module: str, has_servers: bool = False) -> Path:
    if has_servers and (_SERVERS / f"{module}.py").exists():
        return _SERVERS / f"{module}.py"
    return _ELSEWHERE.get(module, _FOLDER / f"{module}.py")


@cache
def _source(path: Path) -> str:
    """In the output all the modules are siblings."""
    text = re.sub(
        r"from (\.\.|tfmigrate_\w+\.\w+|tfmigrate_compat\.api\.contrib) import (?=[a-z])",
        "from . import ",
        path.read_text(encoding="utf-8"),
    )
    for line, module, name in re.findall(r"(from tfmigrate_\w+\.\w+\.(\w+) import (\w+))", text):
        text = text.replace(line, f"from . import {module}").replace(f" {name}(", f" {module}.{name}(")
    return re.sub(r"from \. import (.+)\n+from \. import ", r"from . import \1, ", text)


@cache
def _tree(path: Path) -> ast.Module:
    return ast.parse(_source(path))


def _bound(node: ast.stmt) -> set[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
        case ast.Assign(targets=targets):
            return {each.id for target in targets for each in ast.walk(target) if isinstance(each, ast.Name)}
    return set()


def defines(dotted: str, has_servers: bool = False) -> bool:
    module, _, name = dotted.partition(".")
    return any(name in _bound(node) for node in _tree(_path(module, has_servers)).body)


def parameters(dotted: str) -> list[str]:
    """The parameters of a support function, class or method, such as "checkpoints.Saver.save"."""
    module, *path = dotted.split(".")
    found: ast.AST = _tree(_path(module))
    for name in path:
        found = next(node for node in vars(found)["body"] if name in _bound(node))
    if isinstance(found, ast.Assign):  # another name for a function, or one that a function makes
        return parameters(f"{module}.{found.value.id}") if isinstance(found.value, ast.Name) else [ANY]
    if isinstance(found, ast.ClassDef):
        fields = [name for node in found.body if isinstance(node, ast.AnnAssign) for name in _bound(node)]
        if "NamedTuple" in map(ast.unparse, found.bases):
            return fields
        has_own = any("__init__" in _bound(node) for node in found.body)
        return parameters(f"{dotted}.__init__" if has_own else f"{module}.{ast.unparse(found.bases[0])}")
    assert isinstance(found, ast.FunctionDef)
    names = [each.arg for each in found.args.args if each.arg != "self"]
    names += [KEYWORDS_ONLY] * bool(found.args.kwonlyargs) + [each.arg for each in found.args.kwonlyargs]
    # `**finish` takes what the function `_finish` takes.
    more = f"{module}._{found.args.kwarg.arg}" if found.args.kwarg else ""
    return names + (parameters(more)[1:] if more and defines(more) else [ANY] * bool(more))


def members(dotted: str) -> set[str]:
    """The methods and attributes that a support class defines itself."""
    module, _, name = dotted.partition(".")
    nodes = [node for top in _tree(_path(module)).body if name in _bound(top) for node in ast.walk(top)]
    stored = {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
    return stored.union(*(_bound(node) for node in vars(nodes[0])["body"]))


def bundle(used: set[str], has_servers: bool = False) -> dict[Path, str]:
    wanted: dict[str, set[str]] = defaultdict(set)
    pending = [tuple(name.split(".")) for name in used]
    while pending:
        module, name = pending.pop()
        if name not in wanted[module]:
            wanted[module].add(name)
            pending += [(module, ""), *_references(module, name, has_servers)]
    files = {Path(PACKAGE, f"{module}.py"): _pruned(module, wanted[module], has_servers) for module in sorted(wanted)}
    return {Path(PACKAGE, "__init__.py"): _source(_path("__init__")), **files}


def _references(module: str, name: str, has_servers: bool) -> list[tuple[str, ...]]:
    """The empty name stands for the statements that define nothing, which always stay."""
    body, found = _tree(_path(module, has_servers)).body, []
    imports = [node for node in body if isinstance(node, ast.ImportFrom) and node.level]
    siblings = {alias.asname or alias.name: alias.name for node in imports for alias in node.names}
    for statement in [node for node in body if name in (_bound(node) or {""})]:
        for node in ast.walk(statement):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in siblings:
                found.append((siblings[node.value.id], node.attr))
            elif isinstance(node, ast.Name):
                found.append((module, node.id))
    return [each for each in found if defines(".".join(each), has_servers)]


def _pruned(module: str, names: set[str], has_servers: bool) -> str:
    document = Document(_source(_path(module, has_servers)))
    for node in document.tree.body:
        if _bound(node) and not _bound(node) & names:
            document.detach(document.statements[node])
    # A parameter may have a sibling's name, so only the references that `bundle` followed count.
    reached = {home for name in names for home, _ in _references(module, name, has_servers)}
    for node in document.tree.body:
        if isinstance(node, ast.ImportFrom) and node.level:
            keep_aliases(document, node, [alias for alias in node.names if alias.name in reached])
    drop_unused_imports(document)
    return str(document)


def drop_unused_imports(document: Document, kept: frozenset[str] = frozenset()) -> None:
    shown = list(document.shown(*document.body))
    used = kept | {node.id for node in shown if isinstance(node, ast.Name)} | {"*"}
    for node in shown:
        if isinstance(node, ast.Import | ast.ImportFrom) and getattr(node, "module", "") != "__future__":
            needed = [alias for alias in node.names if (alias.asname or alias.name.partition(".")[0]) in used]
            keep_aliases(document, node, needed)


def keep_aliases(document: Document, node: ast.Import | ast.ImportFrom, aliases: list[ast.alias]) -> None:
    if not aliases:
        document.remove(document.statements[node])
    elif len(aliases) < len(node.names):
        shorter = copy.copy(node)
        shorter.names = aliases
        document.replace(node, ast.unparse(shorter))
