"""The statements that build and compile a model move into the strategy's scope."""

import ast

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import outside_scope
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.repair.editor import Editor, parting
from tfmigrate_sync.repair.rules import Stage

FINDING = outside_scope.CODE
STAGE = Stage.SCOPE


def apply(editor: Editor, findings: list[Finding]) -> None:
    code, calls, strategy = editor.code, findings[0].evidence.calls, findings[0].evidence.strategy
    depth = min(parting(call, strategy) for call in calls)
    maker, nodes = strategy.stack[depth], [call.stack[depth] for call in calls]
    holder = code.parents[maker]
    if not isinstance(holder, ast.Assign) or not isinstance(holder.targets[0], ast.Name | ast.Attribute):
        return
    if any(code.scope(node) is not code.scope(maker) or node.lineno <= maker.lineno for node in nodes):
        return
    block = editor.block_with(nodes[0], nodes[-1]) or []
    first, last = (editor.statement_in(block, node) for node in (nodes[0], nodes[-1]))
    if not first or not last:
        return
    start, end = block.index(first), block.index(last) + 1
    scope = new(f"with {ast.unparse(holder.targets[0])}.scope():", body=block[start:end])
    scope.head.above, first.head.above = first.head.above, []
    del block[start:end]
    code.document(maker).insert(block, start, [scope])
    editor.note(findings[0], "the model is now built and compiled in the strategy's scope")
