"""Blocks that chose a device, a graph or a bare session lose their header. The strategy places everything."""

import ast

from tfmigrate_sync.convert.code import literal, method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.halves import opens_graph
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import joined, with_item

STAGE = Stage.BLOCKS


def apply(conversion: Conversion) -> None:
    for node in conversion.shown():
        if isinstance(node, ast.With) and not _starts_second_graph(conversion, node):
            owning = [item for item in node.items if _marks_owner(conversion, item.context_expr)]
            kept = [item for item in node.items if item in owning or not _is_placement(conversion, item.context_expr)]
            if not kept:
                conversion.code.document(node).unwrap(conversion.code.statement(node))
            elif len(kept) < len(node.items):
                conversion.restate(node, "with ", *joined(map(with_item, kept)), ":")
        elif isinstance(node, ast.Assign) and _chooses_gpus(conversion, node.targets[0]):
            conversion.remove(node)
            conversion.note(node, "each worker takes one of the GPUs that it is started with")


def _marks_owner(conversion: Conversion, context: ast.expr) -> bool:
    """Where a worker keeps variables of its own, the blocks that named a task still say whose a variable is."""
    span, facts = conversion.code.span(context), conversion.facts
    is_own = {own for place, own in facts.devices if place == span and method_name(context) in ("device", "")}
    if facts.has_own_variables and is_own:
        conversion.replace(context, needs("weights.on_worker"), "()" if all(is_own) else "(False)")
    return facts.has_own_variables and bool(is_own)


def _starts_second_graph(conversion: Conversion, block: ast.With) -> bool:
    """A graph that is built after training, to load the checkpoint into, now finds the same variables."""
    code, order = conversion.code, conversion.facts.first_evaluated
    context = block.items[0].context_expr
    updates = [order.get(each.origin[-1], 0) for each in conversion.facts.aggregations]
    if not opens_graph(code, block) or order.get(code.span(context), len(order)) < min(updates, default=len(order) + 1):
        return False
    places: list[ast.AST] = [block]
    for place in places:
        places += [call for call in conversion.values.calls.callers(code.scope(place)) if call not in places]
    if any(map(code.is_in_loop, places)):
        conversion.leave(context, "this builds another graph during training, and native code has one set of variables")
    conversion.restate(block, "with ", needs("tracing.names_anew"), "():")
    return True


def _is_placement(conversion: Conversion, context: ast.expr) -> bool:
    values = conversion.values
    if method_name(context) in (
        "prepare_or_wait_for_session",
        "managed_session",
        "prepare_session",
        "wait_for_session",
    ):
        return False
    return (
        conversion.code.api(context) in ("device", "colocate_with", "container")
        or values.is_a(context, "BaseSession")
        or values.is_method(context, "Graph BaseSession", "as_default", "device")
    )


def _chooses_gpus(conversion: Conversion, target: ast.expr) -> bool:
    is_variable = isinstance(target, ast.Subscript) and conversion.code.dotted(target.value) == "os.environ"
    return is_variable and literal(vars(target)["slice"]) == "CUDA_VISIBLE_DEVICES"
