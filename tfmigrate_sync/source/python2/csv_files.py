"""Python 2's csv module wanted binary files. Python 3's wants text, with its line ends untouched."""

import ast
import re

from tfmigrate_sync.source.text import dotted_name

_USES_FILE = re.compile(r"csv\.(reader|writer|DictReader|DictWriter)")


def open_as_text(text: str) -> str:
    tree, lines = ast.parse(text), [line.encode() for line in text.split("\n")]  # `ast` counts columns in bytes
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    files = [call.args[0] for call in calls if call.args and _USES_FILE.fullmatch(dotted_name(call.func))]
    opened = {file if isinstance(file, ast.Call) else _last_bound(tree, file) for file in files}
    for call in sorted((call for call in calls if call in opened), key=lambda call: -call.col_offset):
        match dotted_name(call.func), [*call.args[1:], *(keyword.value for keyword in call.keywords)]:
            case "open", [ast.Constant(value=str(mode)) as node] if "b" in mode:
                line, arguments = lines[node.lineno - 1], f'"{mode.replace("b", "")}", newline=""'.encode()
                lines[node.lineno - 1] = line[: node.col_offset] + arguments + line[node.end_col_offset :]
    return b"\n".join(lines).decode()


def _last_bound(tree: ast.Module, use: ast.expr) -> ast.expr | None:
    """What the nearest assignment or `with` above gave this name."""
    values = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[target], value=value) | ast.withitem(optional_vars=target, context_expr=value):
                if target and dotted_name(target) == dotted_name(use) and value.lineno <= use.lineno:
                    values.append(value)
    return max(values, key=lambda value: value.lineno, default=None)
