"""Python 2 read text from binary files, and its csv module wanted them. Now they are text, with line ends untouched."""

import ast
import re
from collections import defaultdict

from tfmigrate_sync.source.text import dotted_name

_UNBUFFERED = re.compile(r"""(open\(.*, *['"][wa]\+?['"], *(?:buffering *= *)?)0\)""")
_USES_FILE = re.compile(r"csv\.(reader|writer|DictReader|DictWriter)")


def open_as_text(text: str) -> str:
    tree, lines = ast.parse(text), [line.encode() for line in text.split("\n")]  # `ast` counts columns in bytes
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    opened = _openings(tree, [file for node in ast.walk(tree) if (file := _used_as_text(node))])
    opened -= _openings(tree, [file for call in calls if (file := _used_as_bytes(call))])
    for call in sorted((call for call in calls if call in opened), key=lambda call: -call.col_offset):
        match dotted_name(call.func), [*call.args[1:], *(keyword.value for keyword in call.keywords)]:
            case "open", [ast.Constant(value=str(mode)) as node] if "b" in mode:
                line, arguments = lines[node.lineno - 1], f'"{mode.replace("b", "")}", newline=""'.encode()
                lines[node.lineno - 1] = line[: node.col_offset] + arguments + line[node.end_col_offset :]
    return b"\n".join(lines).decode()


def buffer_by_line(text: str) -> str:
    """Python 3 has no unbuffered text files."""
    return _UNBUFFERED.sub(r"\g<1>1)", text)


def _used_as_text(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.For(iter=ast.Call(func=ast.Name(id="enumerate"), args=[file, *_])):
            return file
        case ast.For(iter=file) | ast.comprehension(iter=file):
            return file
        case ast.Call(func=ast.Attribute(value=file, attr="readline" | "readlines")):
            return file
        case ast.Call(func=ast.Name(id="print"), keywords=keywords):
            return next((each.value for each in keywords if each.arg == "file"), None)
        case ast.Call(func=function, args=[_, file, *_]) if dotted_name(function) == "json.dump":
            return file
        case ast.Call(func=function, args=[file, *_]) if _USES_FILE.fullmatch(dotted_name(function)):
            return file
    return None


def _used_as_bytes(call: ast.Call) -> ast.expr | None:
    """A header line may be followed by binary data."""
    match call:
        case ast.Call(func=ast.Attribute(value=file, attr="read"), args=[_]):
            return file
        case ast.Call(func=ast.Attribute(attr="fromfile" | "tofile" | "load"), args=[file, *_]):
            return file
    return None


def _openings(tree: ast.Module, files: list[ast.expr]) -> set[ast.expr | None]:
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Assign | ast.withitem)]
    bindings = defaultdict(list)
    for node in nodes:
        target, value = (
            (node.targets[0], node.value) if isinstance(node, ast.Assign) else (node.optional_vars, node.context_expr)
        )
        bindings[dotted_name(target) if target else ""].append(value)
    return {file if isinstance(file, ast.Call) else _last_before(file, bindings[dotted_name(file)]) for file in files}


def _last_before(use: ast.expr, values: list[ast.expr]) -> ast.expr | None:
    """What the nearest assignment or `with` above gave this name."""
    return max((value for value in values if value.lineno <= use.lineno), key=lambda value: value.lineno, default=None)
