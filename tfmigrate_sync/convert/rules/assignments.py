"""What each worker assigned to a shared variable in a training step is now sent along with its gradients."""

import ast

from tfmigrate_sync.convert.arguments import operand, to_support, written
from tfmigrate_sync.convert.assignment import Assignment, assignment_at, reads
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Part

STAGE = Stage.CALLS


def apply(conversion: Conversion) -> None:
    code, model = conversion.code, conversion.model
    for call in conversion.calls():
        if made := assignment_at(conversion, call):
            _convert(conversion, call, made)
        elif code.api(call).endswith("moving_averages.assign_moving_average"):
            to_support(conversion, call, "assignments.assign_moving_average")
        elif code.api(call) == "cond" and call in model.conds_with_updates:
            to_support(conversion, call, "branches.cond", {"fn1": "true_fn", "fn2": "false_fn"})


def _convert(conversion: Conversion, call: ast.Call, made: Assignment) -> None:
    if call in conversion.model.announced:
        sign = {"assign_add": " + (", "assign_sub": " - ("}.get(made.verb)
        value: list[Part] = [*operand(made.variable), sign, made.value, ")"] if sign else [made.value]
        conversion.replace(call, *written(needs("announcements.assign"), made.variable, value))
        conversion.note(call, "the other workers get this value with their next training step")
        return
    if call not in conversion.model.shared_assignments:
        if conversion.code.api(call):
            conversion.replace(call, *operand(made.variable), f".{made.verb}(", made.value, ")")
        return
    is_conditional = call in conversion.model.after_update or call in conversion.model.in_branches
    if made.verb != "assign" and not is_conditional and not reads(conversion, made.value, made.variable):
        amount = ["-", *operand(made.value)] if made.verb == "assign_sub" else [made.value]
        conversion.replace(call, needs("updates.add"), "(", made.variable, ", ", *amount, ")")
    else:
        _in_worker_order(conversion, call, made)


def _in_worker_order(conversion: Conversion, call: ast.Call, made: Assignment) -> None:
    """The new value becomes a function of the worker's own tensors, since it reads what the worker before it left."""
    operands: dict[str, Part] = {}
    is_late = call in conversion.model.after_update
    value: list[Part] = _formula(conversion, made.value, made.variable, operands, not is_late)
    if made.verb != "assign":
        current = _formula(conversion, made.variable, made.variable, operands, False)
        value = [*current, " + (" if made.verb == "assign_add" else " - (", *value, ")"]
    options = {"update": conversion.model.guards.pop(call, None), "after_update": "True" if is_late else None}
    start, *rest = written(needs("assignments.assign"), "", *operands.values(), **options)
    function = [f"lambda {', '.join(operands)}: " if operands else "lambda: ", *value]
    conversion.replace(call, start, made.variable, ", ", *function, *rest)


def _formula(
    conversion: Conversion, node: ast.expr, variable: ast.expr, operands: dict[str, Part], looks_back: bool
) -> list[Part]:
    """The expression with parameters in place of the step's tensors, which it adds to `operands`."""
    code, values = conversion.code, conversion.values
    if isinstance(node, ast.Name) and values.is_variable(node):
        operands[node.id] = node.id  # a loop may have bound the name anew by the end of the step
        return [node]
    is_formula = reads(conversion, node, variable) and (looks_back or not isinstance(node, ast.Name))
    if isinstance(node, ast.Name) and is_formula:
        source = code.resolved(node)
        conversion.remove(source)
        return ["(", *_formula(conversion, source, variable, operands, looks_back), ")"]
    if not is_formula and values.tensors(node) and not (not looks_back and _has_variable(conversion, node)):
        name = node.id if isinstance(node, ast.Name) else conversion.fresh(getattr(node, "attr", "value"), "operand")
        operands[name] = node
        return [name]
    for child in ast.iter_child_nodes(node):
        inner = child.value if isinstance(child, ast.keyword) else child
        if isinstance(inner, ast.expr) and (parts := _formula(conversion, inner, variable, operands, looks_back)) != [
            inner
        ]:
            code.document(inner).vacate(inner, *parts)
    return [node]


def _has_variable(conversion: Conversion, node: ast.expr) -> bool:
    return any(map(conversion.values.is_variable, ast.walk(node)))
