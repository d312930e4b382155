"""Rewrites a module so that it reports the value of each expression, and asks before each turn of a loop."""

import ast
import re

from tfmigrate_sync.record.facts import Span
from tfmigrate_sync.source.text import dotted_name

OBSERVER = "_tfmigrate_observer"

_OBSERVED = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp),
    *(ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp),
)
# The loader gives these calls their old meaning afterwards, and must still find them by name.
_HABITS = re.compile(r"float|int|math\.\w+|(c?[pP]ickle|pkl)\.(load|dump)")


def span_of(node: ast.expr | ast.stmt, path: str) -> Span:
    return Span(path, node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)


class Instrumenter(ast.NodeTransformer):
    """Numbers expressions by their place in `spans`, which it extends."""

    def __init__(self, path: str, spans: list[Span]) -> None:
        self.path, self.spans = path, spans
        self._hidden: set[ast.AST] = set()
        self._until_data_ends: set[ast.AST] = set()

    def _ask(self, method: str, node: ast.expr, *arguments: ast.expr) -> ast.expr:
        self.spans.append(span_of(node, self.path))
        function = ast.Attribute(ast.Name(OBSERVER, ast.Load()), method, ast.Load())
        call = ast.Call(function, [ast.Constant(len(self.spans) - 1), *arguments], [])
        return ast.fix_missing_locations(ast.copy_location(call, node))

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.pattern):
            return node
        if isinstance(node, ast.Call) and _HABITS.fullmatch(dotted_name(node.func)):
            self._hidden.update(ast.walk(node.func))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("tostring", "decode", "write"):
            self._hidden.add(node.func)
        elif isinstance(node, ast.While) and any(map(_catches_end_of_data, node.body)):
            self._until_data_ends.add(node)
        elif isinstance(node, ast.Try) and _catches_end_of_data(node):
            self._until_data_ends.update(node.body)
        self.generic_visit(node)
        if node in self._hidden:
            return node
        if isinstance(node, ast.For):
            node.iter = self._ask("turns", node.iter, node.iter)
        elif isinstance(node, ast.While):
            asked = self._ask("goes_on", node.test, ast.Constant(node in self._until_data_ends))
            node.test = ast.copy_location(ast.BoolOp(ast.And(), [asked, node.test]), node.test)
        elif isinstance(node, _OBSERVED) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            is_index = isinstance(node, ast.Tuple) and any(isinstance(item, ast.Slice) for item in node.elts)
            return node if is_index else self._ask("see", node, node)
        return node


def _catches_end_of_data(node: ast.AST) -> bool:
    return any("OutOfRange" in ast.unparse(each.type) for each in getattr(node, "handlers", []) if each.type)
