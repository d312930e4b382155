"""Last touches to a converted module, so that a linter finds nothing in it."""

import ast
import io
import tokenize
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import dropwhile, pairwise

from tfmigrate_sync.convert.bundle import keep_aliases
from tfmigrate_sync.convert.document import Document


def renamed(text: str, successors: Mapping[str, str]) -> str:
    """Gives identifiers new names. Strings and comments stay as they are."""
    lines = text.split("\n")
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(text).readline)) if successors else []):
        if token.type == tokenize.NAME and token.string in successors:
            (row, start), (_, end) = token.start, token.end
            lines[row - 1] = lines[row - 1][:start] + successors[token.string] + lines[row - 1][end:]
    return "\n".join(lines)


def without_repeated_imports(text: str) -> str:
    document = Document(text)
    seen: set[tuple[object, ...]] = set()
    for node in document.tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            keys = {(getattr(node, "module", ""), alias.name, alias.asname): alias for alias in node.names}
            keep_aliases(document, node, [alias for key, alias in keys.items() if key not in seen])
            seen.update(keys)
    return str(document)


def with_room_after_definitions(text: str, original: str) -> str:
    """Two blank lines, if that is the author's habit, also where what followed a function has gone."""
    document = Document(text)
    for before, after in pairwise(document.body if "\n\n\ndef " in original else []):
        is_moved = after.node and not isinstance(after.node, ast.FunctionDef | ast.ClassDef)
        if is_moved and isinstance(before.node, ast.FunctionDef | ast.ClassDef):
            after.head.above = ["", "", *dropwhile(lambda line: not line, after.head.above)]
    return str(document) if text else text


def with_excuses(text: str) -> str:
    """Unused variables and star imports are the author's to remove, so they are marked and stay."""
    tree, lines = ast.parse(text), text.split("\n")
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    if unused := {target.lineno for function in functions for target in _unused_variables(function)}:
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        breaks = [token.start[0] for token in tokens if token.type in (tokenize.NL, tokenize.NEWLINE)]
        for row in {breaks[bisect_left(breaks, line)] - 1 for line in unused}:  # after a backslash, or a long string
            lines[row] += "  # noqa: F841" * ("noqa" not in lines[row])
    stars = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.names[0].name == "*"]
    for node in stars[:1]:
        lines.insert(node.lineno - 1, "# ruff: noqa: F403, F405")
    return "\n".join(lines)


def _unused_variables(function: ast.FunctionDef) -> Iterator[ast.Name]:
    nodes = list(ast.walk(function))
    used = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store)}
    used |= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    used |= {getattr(node.target, "id", "") for node in nodes if isinstance(node, ast.AugAssign)}
    for node in nodes:
        targets: list[ast.expr | None] = [node.optional_vars] if isinstance(node, ast.withitem) else []
        if isinstance(node, ast.Assign):
            is_spelled_out = isinstance(node.value, ast.Tuple | ast.List)
            targets = [each for t in node.targets for each in (getattr(t, "elts", [t]) if is_spelled_out else [t])]
        yield from (t for t in targets if isinstance(t, ast.Name) and t.id not in used and not t.id.startswith("_"))
