"""The parts of an assignment to a variable, however it is spelled."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tfmigrate_sync.convert.arguments import arguments
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion

_VERBS = ("assign", "assign_add", "assign_sub")
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "div", "maximum", "minimum", "clip_by_value")


@dataclass(frozen=True)
class Assignment:
    verb: str
    variable: ast.expr
    value: ast.expr


def assignment_at(conversion: Conversion, call: ast.AST | None) -> Assignment | None:
    if not isinstance(call, ast.Call):
        return None
    if (verb := conversion.code.api(call)) in _VERBS:
        given = arguments(conversion, call)
        return Assignment(verb, given["ref"], given["value"])
    verb = method_name(call).replace("load", "assign")
    if verb in _VERBS and conversion.values.is_variable(receiver(call)):
        return Assignment(verb, receiver(call), next(iter(bind(call, ["value"]).values())))
    return None


def spelled_out(conversion: Conversion, node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of an expression, and of those that the tensors in it were assigned from in the same function."""
    code, seen = conversion.code, set()
    pending = [node]
    while pending:
        for each in ast.walk(pending.pop()):
            if each not in seen:
                seen.add(each)
                yield each
                source = code.resolved(each) if isinstance(each, ast.Name) else each
                is_formula = isinstance(source, ast.BinOp) or code.api(source) in _ARITHMETIC
                if is_formula and conversion.values.is_live(each) and code.scope(source) is code.scope(each):
                    pending.append(source)


def reads(conversion: Conversion, node: ast.AST, variable: ast.expr) -> bool:
    """Whether an expression is a formula in this variable."""
    held = conversion.values(variable)
    return any(isinstance(each, ast.expr) and held & conversion.values(each) for each in spelled_out(conversion, node))


def compounds(conversion: Conversion, made: Assignment) -> bool:
    """Whether making it twice differs from making it once."""
    is_bounded = any(
        word in conversion.code.api(conversion.code.resolved(made.value)) for word in ("clip", "normalize")
    )
    divisor = getattr(conversion.code.resolved(made.value), "right", None)
    is_scaled = divisor is not None and reads(conversion, divisor, made.variable)
    return made.verb != "assign" or (reads(conversion, made.value, made.variable) and not is_bounded and not is_scaled)
