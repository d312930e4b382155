"""The strategy moves ahead of the first operation, with the statements that it depends on."""

import ast
import re
from itertools import dropwhile, takewhile

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import late_strategy
from tfmigrate_sync.convert.document import Statement
from tfmigrate_sync.repair.editor import Editor, names_in, parting
from tfmigrate_sync.repair.rules import Stage
from tfmigrate_sync.source.notebook import CELL_MARK
from tfmigrate_sync.source.text import bound_names

FINDING = late_strategy.CODE
STAGE = Stage.STRATEGY

_SETS_UP = re.compile(r"environ|join_cluster\(|config\.(\w+\.)?set_")


def apply(editor: Editor, findings: list[Finding]) -> None:
    first, strategy = findings[0].evidence
    early, late = (entry.stack[parting(first, strategy)] for entry in (first, strategy))
    if not (block := editor.block_with(late, early)):
        return
    anchor, maker = editor.statement_in(block, early), editor.statement_in(block, late)
    if not anchor or not maker or isinstance(maker.node, ast.With | ast.For | ast.While):
        return
    moved = _with_dependencies(block[block.index(anchor) : block.index(maker) + 1])
    if anchor in moved:
        return
    document = editor.code.document(late)
    for statement in moved:
        marks = [line for line in statement.head.above if line.startswith(CELL_MARK)]
        for follower in block[block.index(statement) + 1 :][:1]:  # a cell begins where it did
            follower.head.above[:0] = marks
        statement.head.above = [line for line in statement.head.above if line not in marks]
        block.remove(statement)
    blanks = list(takewhile(lambda line: not line, anchor.head.above))
    moved[0].head.above = [*blanks, *dropwhile(lambda line: not line, moved[0].head.above)]
    anchor.head.above[: len(blanks)] = [""]
    document.insert_before(anchor, *moved)
    editor.note(findings[0], "the strategy is now made before TensorFlow's first operation")


def _with_dependencies(statements: list[Statement]) -> list[Statement]:
    """The last statement, and those before it that set what it reads."""
    needed, read = statements[-1:], names_in(statements[-1].node)
    for statement in reversed(statements[:-1]):
        if (node := statement.node) and (read & _changed_by(node) or _SETS_UP.search(ast.unparse(node))):
            needed.insert(0, statement)
            read |= names_in(node)
    return needed


def _changed_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    parts = [node for node in ast.walk(statement) if isinstance(node, ast.Attribute | ast.Subscript)]
    stored = {name for node in parts if isinstance(node.ctx, ast.Store) for name in names_in(node.value)}
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner, attr="append" | "extend" | "update"))):
            stored |= names_in(owner)
    return stored | set(bound_names(statement))
