"""Every task is now a worker: keeps the branch that workers take, and drops checks of the role's flags."""

import ast
import operator
from collections.abc import Callable, Container
from typing import Any

from tfmigrate_sync.convert.arguments import with_operands
from tfmigrate_sync.convert.code import literal
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.role_inputs import input_read_by, is_in_config
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.value_parts import is_of
from tfmigrate_sync.record.facts import Plain

STAGE = Stage.ROLES

_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.Is: operator.eq,
    ast.NotEq: operator.ne,
    ast.IsNot: operator.ne,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}


def apply(conversion: Conversion) -> None:
    for node in conversion.shown():
        if isinstance(node, ast.If) and (taken := _decide(conversion, node.test)) is not None:
            _keep_branch(conversion, node, taken)
        elif isinstance(node, ast.IfExp) and (taken := _decide(conversion, node.test)) is not None:
            conversion.replace(node, node.body if taken else node.orelse)
        elif isinstance(node, ast.Assert) and _decide(conversion, node.test):
            conversion.remove(node)
        elif isinstance(node, ast.BoolOp):
            _drop_decided_operands(conversion, node)


def _keep_branch(conversion: Conversion, node: ast.If, taken: bool) -> None:
    document, statement = conversion.code.document(node), conversion.code.statement(node)
    if taken or node.orelse:
        document.unwrap(statement, statement.clauses[not taken])
    else:
        document.remove(statement)


def _drop_decided_operands(conversion: Conversion, node: ast.BoolOp) -> None:
    neutral = isinstance(node.op, ast.And)
    kept = [each for each in node.values if _decide(conversion, each) is not neutral]
    if kept and len(kept) < len(node.values):
        conversion.replace(node, *with_operands(node, kept))


def _decide(conversion: Conversion, test: ast.expr) -> bool | None:
    """None unless every task that trains takes the same branch."""
    decisions = {_decide_for(conversion, test, is_chief) for is_chief in {False, bool(conversion.chief_job)}}
    return decisions.pop() if len(decisions) == 1 else None


def _decide_for(conversion: Conversion, test: ast.expr, is_chief: bool) -> bool | None:
    if _is_cluster(conversion, test):
        return True
    match test := conversion.code.resolved(test):
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            return None if (decided := _decide_for(conversion, inner, is_chief)) is None else not decided
        case ast.BoolOp(op=kind, values=operands):
            decisive = isinstance(kind, ast.Or)
            decisions = {_decide_for(conversion, each, is_chief) for each in operands}
            return decisive if decisive in decisions else None if None in decisions else not decisive
        case ast.Compare(left=left, ops=[kind], comparators=[right]) if type(kind) in _COMPARISONS:
            compare = _COMPARISONS[type(kind)]
            if _is_given(conversion, left) and literal(right) in (None, ""):
                return compare("given", literal(right))
            sides = [_job(conversion, left, is_chief), _job(conversion, right, is_chief)]
            if sides != [..., ...]:
                sides = [literal(node) if job is ... else job for node, job in zip((left, right), sides, strict=True)]
                is_membership = isinstance(kind, ast.In | ast.NotIn)
                return (
                    None if ... in sides or (is_membership and not isinstance(sides[1], Container)) else compare(*sides)
                )
    job = _job(conversion, test, is_chief)
    return None if job is ... else bool(job)


def _is_given(conversion: Conversion, node: ast.expr) -> bool:
    source = conversion.code.resolved(node)
    return (
        bool(input_read_by(conversion, source))
        or is_in_config(conversion, source, "index")
        or _is_cluster(conversion, node)
    )


def _is_cluster(conversion: Conversion, node: ast.expr) -> bool:
    """A script that can also run alone tests whether it has one."""
    held = conversion.values.recorded(node)
    return bool(held) and all(is_of(value, "ClusterSpec", "Server") for value in held)


def _job(conversion: Conversion, node: ast.expr, is_chief: bool) -> object:
    """The value that tells a worker its job, if this expression is that; else `...`."""
    read = input_read_by(conversion, conversion.code.resolved(node))
    constants = {value.constant if isinstance(value, Plain) else None for value in conversion.values(node)}
    if read and read.meaning == "job":
        return conversion.chief_job if is_chief else read.in_workers[-1]
    is_computed = literal(conversion.code.resolved(node)) is ...
    is_job = is_computed and constants == {conversion.worker_job, conversion.chief_job or conversion.worker_job}
    return (conversion.chief_job if is_chief else conversion.worker_job) if is_job else ...
