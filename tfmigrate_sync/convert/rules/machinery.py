"""Servers, sessions, tokens, queue runners and named operations go, from wherever they were kept or passed."""

import ast
from collections.abc import Iterator

from tfmigrate_sync.convert.arguments import with_operands
from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.gaps import Gaps
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.rules.cluster_talk import prints
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.value_parts import is_of, leaves
from tfmigrate_sync.record.facts import SHARED, Items

STAGE = Stage.PLUMBING

# Where `session_calls` has understood such a call, it is gone by now.
_COMPUTES = ("run", "partial_run", "partial_run_setup", "run_step_fn", "make_callable")
_HARMLESS = {"type", "isinstance", "hasattr", "getattr", "str", "len", "format", "range", "append"}


def apply(conversion: Conversion) -> None:
    gaps = Gaps(conversion)
    handled = set(conversion.kept)
    while found := _outermost(conversion, handled):
        handled.update(found)
        for node in found:
            _remove(conversion, node, gaps, handled)
    gaps.close()


def _outermost(conversion: Conversion, handled: set[ast.AST]) -> list[ast.expr]:
    found: list[ast.expr] = []
    covered = {node for left in conversion.left for node in ast.walk(left)}
    for node in conversion.shown():
        if isinstance(node, ast.expr) and node not in handled and node not in covered and _goes(conversion, node):
            found.append(node)
            covered.update(ast.walk(node))
    return found


def _goes(conversion: Conversion, node: ast.expr) -> bool:
    plumbing = conversion.plumbing
    if plumbing.is_data(node) or (conversion.is_replaced(node) and isinstance(node, ast.Call)):
        return False
    is_hooks = isinstance(node, ast.List) and any(conversion.values.is_a(item, "SessionRunHook") for item in node.elts)
    return (plumbing(node) and not is_hooks) or plumbing.is_called_on_plumbing(node)


def _remove(conversion: Conversion, node: ast.expr, gaps: Gaps, handled: set[ast.AST]) -> None:
    code, values = conversion.code, conversion.values
    parent, statement, document = code.parents[node], code.statement(node), code.document(node)
    if values.is_method(node, "Coordinator", "should_stop"):
        _never_stop(conversion, node)
        return
    if values.is_a(node, "Timeline", "ProfilerHook") and isinstance(node, ast.Call):
        conversion.note(node, "a session's timeline is not written any more; tf.profiler takes its place")
    if getattr(parent, "attr", "") == "target":
        host = f"{needs('cluster.hosts')}[{needs('cluster.task_index')}]"
        conversion.replace(parent, host if _is_printed(conversion, statement.node) else "None")
        return
    if asked := _asked_about_jobs(conversion, node):
        servers = conversion.plan.counts.get(conversion.plan.ps_job, 0)
        jobs = f'{{"{conversion.plan.ps_job}": [""] * {servers}, "{conversion.worker_job}": {needs("cluster.hosts")}}}'
        conversion.replace(asked, f"{needs('tf.train.ClusterSpec')}({jobs})")
        handled.update(ast.walk(node))
        return
    if reason := _why_it_matters(conversion, node):
        conversion.leave(node, reason)
        return
    kept = list(_salvage(conversion, node, handled))
    target = parent.value if isinstance(parent, ast.Attribute) and isinstance(parent.ctx, ast.Store) else None
    holder = code.parents[parent] if isinstance(parent, ast.keyword) else parent
    is_whole = isinstance(parent, ast.Expr | ast.Assign | ast.AugAssign) or statement.head.parts == [node]
    is_last = isinstance(parent, ast.Return) and vars(code.scope(node))["body"][-1] is parent
    if node in conversion.model.in_steps:
        conversion.replace(node, "None")
    elif is_whole or is_last or target or _is_sole_purpose(conversion, holder):
        document.substitute(statement, *kept, keep_comments=bool(kept))
    elif values.is_method(holder, "Coordinator", "join"):
        conversion.drop(node)
    elif isinstance(parent, ast.For) and not kept:
        document.remove(statement)
    elif _only_holds(conversion, holder):
        document.insert_before(statement, *kept)
        if gaps.can_close(parent, node):
            conversion.drop(node)
        else:
            fill = document.vacate if kept else conversion.replace
            fill(node, "True" if _is_asked_for(conversion, node, holder) else "None")
    elif _is_printed(conversion, statement.node) and not code.is_in_loop(node):
        conversion.note(node, "this printed a part of the cluster's machinery, and has gone with it")
        document.remove(statement)
    else:
        conversion.leave(node, f"`{ast.unparse(node)}` is gone from native code, but this line uses it")


def _asked_about_jobs(conversion: Conversion, node: ast.expr) -> ast.expr | None:
    """The ClusterSpec of a question that no rule has answered, such as `cluster.jobs`."""
    is_spec = conversion.values.is_a(node, "ClusterSpec")
    member = conversion.code.parents[node] if is_spec else node.func if isinstance(node, ast.Call) else node
    is_question = isinstance(member, ast.Attribute) and member.attr in ("jobs", "num_tasks", "task_indices")
    return (
        member.value
        if is_question and isinstance(member, ast.Attribute) and conversion.values.is_a(member.value, "ClusterSpec")
        else None
    )


def _is_printed(conversion: Conversion, statement: ast.stmt | None) -> bool:
    return (
        isinstance(statement, ast.Expr)
        and isinstance(statement.value, ast.Call)
        and prints(conversion, statement.value)
    )


def _never_stop(conversion: Conversion, question: ast.expr) -> None:
    """Only a queue runner could have stopped this Coordinator."""
    code = conversion.code
    outer = code.parents[question]
    test, is_negated = (outer, True) if isinstance(getattr(outer, "op", None), ast.Not) else (question, False)
    holder = code.parents[test]
    if isinstance(holder, ast.BoolOp) and isinstance(holder.op, ast.And) == is_negated:
        conversion.replace(holder, *with_operands(holder, [each for each in holder.values if each is not test]))
    elif isinstance(holder, ast.If) and not is_negated and not holder.orelse:
        conversion.remove(holder)
    else:
        conversion.replace(test, str(is_negated))


def _only_holds(conversion: Conversion, holder: ast.AST) -> bool:
    """Whether this keeps a value or hands it on, and does nothing with it."""
    code, values = conversion.code, conversion.values
    if isinstance(holder, ast.Call):
        is_record = any(isinstance(value, Items) and value.fields for value in values(holder))
        makes_dict = code.dotted(holder.func) in ("dict", "collections.OrderedDict", "types.SimpleNamespace")
        return is_record or makes_dict or bool(values.calls.callees(holder))
    return isinstance(holder, ast.Return | ast.List | ast.Tuple | ast.Dict | ast.IfExp)


def _is_asked_for(conversion: Conversion, argument: ast.expr, call: ast.AST) -> bool:
    """Whether the function that gets an argument tests if it was given one."""
    code, values = conversion.code, conversion.values
    passed = [
        values.calls.arguments(call, function) for function in values.calls.callees(call) if isinstance(call, ast.Call)
    ]
    uses = [use for given in passed for name in given if given[name] is argument for use in code.uses(name)]
    return any(isinstance(code.parents[use], ast.Compare | ast.If | ast.BoolOp | ast.UnaryOp) for use in uses)


def _why_it_matters(conversion: Conversion, node: ast.expr) -> str | None:
    """Most methods of plumbing only drive it. A few do real work."""
    values = conversion.values
    if conversion.plumbing.is_called_on_plumbing(node) and method_name(node) in _COMPUTES:
        return "cannot tell what this computes"
    if not conversion.plumbing.is_called_on_plumbing(node) or conversion.plumbing(node):
        return None
    assert isinstance(node, ast.Call)
    if values.is_method(node, "StepContext", "request_stop"):
        return "a step function that stops the loop has no native form here"
    is_graphs = values.is_a(receiver(node), "Graph") and not method_name(node).endswith("finalize")
    if is_graphs or (values.tensors(node) and not values.is_a(receiver(node), "QueueBase")):
        return f"`{method_name(node)}` needs the whole graph, which native code does not have"
    return None


def _is_sole_purpose(conversion: Conversion, call: ast.AST) -> bool:
    """Whether a statement only prints plumbing, or stores it."""
    if not isinstance(call, ast.Call) or not isinstance(conversion.code.parents[call], ast.Expr):
        return False
    is_stored = method_name(call) in ("append", "extend", "write") or conversion.code.api(call) == "add_to_collection"
    return is_stored or prints(conversion, call)


def _salvage(conversion: Conversion, node: ast.AST, handled: set[ast.AST]) -> Iterator[Statement]:
    """Statements for the calls inside plumbing that still have work to do."""
    values, guards = conversion.values, conversion.model.guards
    is_loop = isinstance(node, ast.ListComp | ast.GeneratorExp)
    if is_loop and any(_does_work(conversion, each) for each in ast.walk(node)):
        handled.update(each for each in ast.walk(node) if each is node or _does_work(conversion, each))
        yield conversion.statement_like(node, *(["list(", node, ")"] if isinstance(node, ast.GeneratorExp) else [node]))
    elif _does_work(conversion, node):
        handled.add(node)
        call, switch = conversion.statement_like(node, node), guards.pop(node, None)
        conversion.code.document(node).statements[node] = call
        if switch != "False":
            yield new(f"if {switch}:", body=[call]) if switch else call
    elif not conversion.is_replaced(node) or values.calls.callees(node):
        for child in ast.iter_child_nodes(node):
            yield from _salvage(conversion, child, handled)


def _does_work(conversion: Conversion, node: ast.AST) -> bool:
    values = conversion.values
    name = conversion.code.api(node).rpartition(".")[2] or method_name(node)
    is_assignment = name.startswith("assign") and isinstance(node, ast.Call)
    is_update = values.is_method(node, "Optimizer ExponentialMovingAverage", "minimize", "apply_gradients", "apply")
    is_call = bool(values.calls.callees(node)) and not _only_makes_plumbing(conversion, node)
    return is_assignment or is_update or is_call or values.starts_on_inputs(node) or bool(values.queue_verb(node))


def _only_makes_plumbing(conversion: Conversion, call: ast.AST) -> bool:
    """Whether this calls a helper that digs the raw session out of a monitored one, or makes a queue for signals."""
    code, plumbing = conversion.code, conversion.plumbing
    inside = [node for function in conversion.values.calls.callees(call) for node in ast.walk(function)]
    others = [
        node for node in inside if isinstance(node, ast.Call) and not plumbing(node) and code.api(node) != "device"
    ]
    names = {code.dotted(node.func) or method_name(node) for node in others}
    return any(is_of(each, "BaseSession", SHARED) for each in leaves(conversion.values(call))) and names <= _HARMLESS
