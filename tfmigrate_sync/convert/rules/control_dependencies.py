"""Blocks that ordered updates lose their header: a step makes its updates in the order they were written."""

import ast

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.copies import follows_update
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.LOOPS


def apply(conversion: Conversion) -> None:
    code, values = conversion.code, conversion.values
    for node in conversion.shown():
        if not isinstance(node, ast.With) or len(node.items) != 1:
            continue
        context = node.items[0].context_expr
        if not isinstance(context, ast.Call) or code.api(context) != "control_dependencies" or not context.args:
            continue
        earlier = context.args[0]
        if not any(map(conversion.plumbing, ast.walk(earlier))) and not any(t.effects for t in values.tensors(earlier)):
            continue
        if follows_update(conversion, node.body[0]):
            _after_the_update(conversion, node)
        statement = code.statement(node)
        if any(isinstance(each, ast.Call) and not conversion.plumbing.is_lookup(each) for each in ast.walk(earlier)):
            conversion.restate(node, earlier)  # its calls still have to be made
            statement.head.body, body = None, statement.body
            code.document(node).insert_after(statement, *body)
        else:
            code.document(node).substitute(statement, *statement.body, keep_comments=True)


def _after_the_update(conversion: Conversion, block: ast.With) -> None:
    """The optimizer's update waits for the end of the step, so only another update can see its result."""
    values = conversion.values
    averages = [n for n in ast.walk(block) if values.is_method(n, "ExponentialMovingAverage", "apply")]
    for call in averages:
        assert isinstance(call, ast.Call)
        conversion.add(call, "after_update=True")
    waiting = {node for call in [*averages, *conversion.model.after_update] for node in ast.walk(call)}
    for node in [node for statement in block.body for node in conversion.reachable(statement)]:
        is_read = isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)
        if node not in waiting and is_read and values.is_variable(node):
            conversion.leave(node, "this uses a variable after the update, within the same step")
