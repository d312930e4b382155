"""Removes the blocks and branches that conversion has left empty."""

import ast
from collections.abc import Callable

from tfmigrate_sync.convert.document import Document, Statement


def tidy(document: Document, is_pure: Callable[[ast.expr], bool]) -> None:
    """Inner blocks come first, so that one pass clears a nest of them."""
    for statement in reversed(list(document.walk())):
        node = statement.node
        if statement.head.body is None:
            continue
        if isinstance(node, ast.Try):
            _tidy_try(document, statement, node)
        elif isinstance(node, ast.If | ast.With | ast.For):
            _tidy_block(document, statement, node, is_pure)


def is_emptied(block: list[Statement] | None, original: list[ast.stmt]) -> bool:
    """Whether a block that did something is now only comments and docstrings."""
    is_empty = all(not each.head.parts or is_docstring(each.node) for each in block or [])
    return is_empty and not all(map(is_docstring, original))


def is_docstring(node: ast.stmt | None) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _tidy_try(document: Document, statement: Statement, node: ast.Try) -> None:
    last = statement.clauses[-1]
    if document.render(*last.parts).startswith("finally") and is_emptied(last.body, node.finalbody):
        statement.clauses.pop()
    if len(statement.clauses) == 1:
        document.unwrap(statement)
    elif is_emptied(statement.body, node.body) and not node.orelse and not node.finalbody:
        document.remove(statement)


def _tidy_block(
    document: Document, statement: Statement, node: ast.If | ast.With | ast.For, is_pure: Callable[[ast.expr], bool]
) -> None:
    clauses = statement.clauses
    if len(clauses) > 1 and is_emptied(clauses[-1].body, getattr(node, "orelse", [])):
        clauses.pop()
    if isinstance(node, ast.If) and len(clauses) > 1:
        if is_pure(node.test) and _have_become_alike(document, statement, node):
            document.unwrap(statement)
        elif is_emptied(statement.body, node.body):
            statement.head.parts, statement.head.body = ["if not (", node.test, "):"], clauses.pop().body
            for inner in statement.body:
                inner.is_elif = False
    elif len(clauses) == 1 and is_emptied(statement.body, node.body):
        starts_loop = isinstance(node, ast.With) and "loop" in str(statement.head.parts)
        if not starts_loop:
            document.remove(statement)


def _have_become_alike(document: Document, statement: Statement, node: ast.If) -> bool:
    first, second = ([line for line in document.lines(c.body or []) if line[:1] not in "#"] for c in statement.clauses)
    return bool(first) and first == second and list(map(ast.dump, node.body)) != list(map(ast.dump, node.orelse))
