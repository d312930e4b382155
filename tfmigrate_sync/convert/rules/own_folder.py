"""Paths that start from the script's own file keep leading to the original's folder, where the data is."""

import ast
import json
import os
from pathlib import Path

from tfmigrate_sync.convert.blocks import is_docstring
from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Document, new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.CALLS

_TAKES_FOLDER = ("dirname", "split", "abspath", "realpath", "join", "Path", "PurePath")


def apply(conversion: Conversion) -> None:
    code, shown = conversion.code, conversion.shown()
    places = {node for node in shown if _is_own_place(conversion, node)}
    if not places:
        return
    # Modules are another matter: the script must import the converted ones.
    for call in [node for node in shown if isinstance(node, ast.Call) and _extends_import_path(conversion, node)]:
        places -= set(ast.walk(call))
        for name in [node for argument in call.args for node in ast.walk(argument) if isinstance(node, ast.Name)]:
            if "__file__" in (text := _spelled_out(conversion, name)) and name.id != "__file__":
                conversion.replace(name, text)
    names: dict[tuple[Document, Path], str] = {}
    for node in [node for node in shown if node in places]:
        file = code.module(node).path if isinstance(node, ast.Name) else conversion.plan.program.script
        key = code.document(node), file
        if key not in names:
            names[key] = conversion.fresh("ORIGINAL_FILE")
            _define(conversion, node, names[key], file)
        is_folder = isinstance(node, ast.Subscript) and code.dotted(node.value) == "sys.path"
        conversion.replace(node, f"{needs('os.path.dirname')}({names[key]})" if is_folder else names[key])


def _is_own_place(conversion: Conversion, node: ast.AST) -> bool:
    code = conversion.code
    is_first = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load) and literal(node.slice) == 0
    listed = code.dotted(vars(node)["value"]) if is_first else None
    if getattr(node, "id", "") != "__file__" and listed != "sys.argv":
        return listed == "sys.path"
    calls = [each for each in code.ancestors(node) if isinstance(each, ast.Call)]
    return any((code.dotted(call.func) or "").rpartition(".")[2] in _TAKES_FOLDER for call in calls)


def _extends_import_path(conversion: Conversion, call: ast.Call) -> bool:
    return bool(method_name(call)) and conversion.code.dotted(receiver(call)) == "sys.path"


def _spelled_out(conversion: Conversion, name: ast.Name) -> str:
    """An expression for a name's value, with the definitions of the names in it put in their place."""
    definitions = conversion.code.definitions(name)
    source = conversion.code.assigned(definitions[0]) if len(definitions) == 1 else None
    if source is None or conversion.code.is_inside(name, source):
        return name.id
    inner = {node.id: _spelled_out(conversion, node) for node in ast.walk(source) if isinstance(node, ast.Name)}
    copy = ast.parse(ast.unparse(source))
    for node in ast.walk(copy):
        if isinstance(node, ast.Name):
            node.id = inner[node.id]
    return ast.unparse(copy) if isinstance(source, ast.Call | ast.Name) else f"({ast.unparse(copy)})"


def _define(conversion: Conversion, first_use: ast.AST, name: str, file: Path) -> None:
    code, document = conversion.code, conversion.code.document(first_use)
    converted = conversion.folder / code.module(first_use).path.relative_to(conversion.root)
    way = json.dumps(Path(os.path.relpath(file, converted.parent)).as_posix(), ensure_ascii=False)
    path = needs("os.path")
    definition = new(f"{name} = {path}.normpath({path}.join({path}.dirname({path}.abspath(__file__)), {way}))")
    definition.head.above = ["", "# The files that lie beside the original script are still found there."]
    opening = (ast.Import, ast.ImportFrom)
    first = next(s for s in document.body if s.node and not isinstance(s.node, opening) and not is_docstring(s.node))
    document.insert(document.body, document.body.index(first), [definition])
    conversion.note(first_use, f"this path still starts from the original's folder; change `{name}` if that moves")
