"""Mirrored workers each have a copy of a variable. Decides which assignments keep the copies alike."""

import ast
from collections.abc import Iterable, Iterator

from tfmigrate_sync.convert.assignment import Assignment, assignment_at, compounds
from tfmigrate_sync.convert.callers import additions
from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.role_inputs import depends_on_task, is_task_index
from tfmigrate_sync.convert.value_parts import leaves

_ONLY_SOME = "only some workers make this assignment, and each now has its own copy"
_ADDED = "each worker changed the one shared variable here, and each now has its own copy"
_DIFFERS = "workers may assign different values here, or at different times, and each now has its own copy"
_CHANCE = ("numpy.random.", "random.", "time.", "os.getpid", "open", "input")


def classify(conversion: Conversion, call: ast.AST, fetches: frozenset[Fetch]) -> bool:
    """Whether an assignment of the model waits for the end of the training step. Tells the model so too."""
    model, values, made = conversion.model, conversion.values, assignment_at(conversion, call)
    if not made or not fetches & model.training or _is_used(conversion, call, fetches):
        return False
    if follows_update(conversion, call):
        model.after_update.add(call)
    is_own = any(tensor.inputs or tensor.effects for tensor in values.tensors(made.value))
    is_together = conversion.target.is_lock_step and conversion.facts.workers > 1 and not _is_private(conversion, call)
    if call in model.after_update or (is_together and (is_own or compounds(conversion, made))):
        model.shared_assignments.add(call)
    return call in model.shared_assignments


def _is_private(conversion: Conversion, call: ast.AST) -> bool:
    """Whether this assigns to variables that each worker placed on itself."""
    jobs = {job for stack, job in conversion.facts.writes if stack and conversion.code.at(stack[-1]) is call}
    return conversion.facts.has_own_variables and bool(jobs) and conversion.plan.ps_job not in jobs


def follows_update(conversion: Conversion, node: ast.AST) -> bool:
    """Whether this is in a `control_dependencies` block on an optimizer's update."""
    code = conversion.code
    contexts = [item.context_expr for outer in code.ancestors(node) for item in getattr(outer, "items", [])]
    earlier = [
        each for context in contexts if code.api(context) == "control_dependencies" for each in ast.walk(context)
    ]
    causes = [code.at(stack[-1]) for each in earlier for t in conversion.values.tensors(each) for stack in t.effects]
    return any(cause and method_name(cause) in ("minimize", "apply_gradients") for cause in causes)


def _is_used(conversion: Conversion, call: ast.AST, fetches: Iterable[Fetch]) -> bool:
    """Whether the script looks at the new value, which is not known before the step ends."""
    code, made = conversion.code, set(conversion.values.tensors(call))
    for fetch in fetches:
        holder = code.parents[fetch.call]
        targets, items = getattr(getattr(holder, "targets", [None])[0], "elts", []), getattr(fetch.wanted, "elts", [])
        pairs = zip(targets, items, strict=False)
        ignored = {each for target, item in pairs if not code.uses(target) for each in conversion.values.tensors(item)}
        if not isinstance(holder, ast.Expr) and made & set(fetch.tensors) - ignored:
            return True
    targets = getattr(code.parents[call], "targets", [])
    places = [call, *(use for target in targets for use in code.uses(target))]
    return any(_is_operand(conversion, place) for place in places)


def _is_operand(conversion: Conversion, node: ast.AST) -> bool:
    parent = conversion.code.parents[node]
    api = conversion.code.api(parent) if isinstance(parent, ast.Call) else ""
    return isinstance(parent, ast.BinOp) or api not in ("", "group", "add_to_collection")


def check_copies(conversion: Conversion, call: ast.AST, fetches: Iterable[Fetch]) -> None:
    """Lists an assignment after which the copies may differ. Before the first update, the chief's values go to all."""
    made, model = assignment_at(conversion, call), conversion.model
    if not made or conversion.facts.workers < 2 or not conversion.target.is_lock_step or _is_private(conversion, call):
        return
    for fetch in fetches:
        is_training = fetch in model.training
        if call in model.shared_assignments and is_training:
            continue
        if is_training and made.verb != "assign":
            conversion.leave(call, _ADDED)
        elif conversion.target.has_servers or _is_never_read(conversion, made, fetch):
            continue
        elif _is_partial(conversion, fetch) and model.is_late(fetch):
            if is_training or (compounds(conversion, made) and not _is_one_workers(conversion, fetch)):
                conversion.leave(fetch.call, _ONLY_SOME)
            model.announced.add(call)
        elif compounds(conversion, made) and not _is_partial(conversion, fetch):
            conversion.leave(call, _ADDED)
        elif model.is_late(fetch) and _may_differ(conversion, made, fetch):
            if is_training:
                conversion.leave(fetch.call, _DIFFERS)
            model.announced.add(call)


def _is_partial(conversion: Conversion, fetch: Fetch) -> bool:
    places = [fetch.call, *fetch.via, *[fetch.wanted] * bool(fetch.choice)]
    recorded = conversion.values.recorded
    return any(
        conversion.values.ran_on_some_workers(node) if recorded(node) else depends_on_task(conversion, node)
        for node in [*places, *_calls_around(conversion, fetch.call)]
    )


def _is_one_workers(conversion: Conversion, fetch: Fetch) -> bool:
    """Whether only the chief gets here. Code that never ran is taken to be so, as it is under a test of the task."""
    return conversion.facts.evaluated_by.get(conversion.code.span(fetch.call), {0}) == {0}


def _calls_around(conversion: Conversion, node: ast.AST) -> list[ast.expr]:
    """The calls that may lead to a node."""
    found: list[ast.expr] = list(conversion.values.calls.callers(conversion.code.scope(node)))
    for call in found:
        found += [each for each in conversion.values.calls.callers(conversion.code.scope(call)) if each not in found]
    return [call for call in found if call in conversion.model.shown_at_first]


def _is_never_read(conversion: Conversion, made: Assignment, fetch: Fetch) -> bool:
    """A counter by which workers told a parameter server that they had finished."""
    code, held = conversion.code, conversion.values(made.variable)
    if code.is_in_loop(fetch.call) or any(code.is_in_loop(call) for call in _calls_around(conversion, fetch.call)):
        return False
    names = [n for n in conversion.model.shown_at_first if isinstance(getattr(n, "ctx", None), ast.Load)]
    return {node for node in names if held & set(leaves(conversion.values(node)))} == {made.variable}


def _may_differ(conversion: Conversion, made: Assignment, fetch: Fetch) -> bool:
    """Whether the value, or whether it is assigned, may depend on the worker."""
    code, values = conversion.code, conversion.values
    tensors = values.tensors(made.value)
    if any(tensor.effects for tensor in tensors) or any("random" in code.api(n) for n in ast.walk(made.value)):
        return True
    sources: list[ast.AST] = [] if tensors else [made.value]
    if fetch.feed and any(tensor.inputs for tensor in tensors):
        sources += getattr(fetch.feed, "values", [fetch.feed])
    sources += _conditions(conversion, fetch)
    return any(_is_workers_own(conversion, node) for node in _behind(conversion, sources))


def _conditions(conversion: Conversion, fetch: Fetch) -> list[ast.AST]:
    places = [fetch.call, *_calls_around(conversion, fetch.call)]
    outers = [outer for place in places for outer in conversion.code.ancestors(place)]
    return [
        each.test for each in outers if isinstance(each, ast.If | ast.IfExp) and each in conversion.model.shown_at_first
    ]


def is_in_step(conversion: Conversion, fetch: Fetch) -> bool:
    """Whether every worker runs this after the same training steps, and so can meet the others in it."""

    def loop_of(each: Fetch) -> ast.AST | None:
        return next(
            (outer for outer in conversion.code.ancestors(each.call) if isinstance(outer, ast.For | ast.While)), None
        )

    is_beside = loop_of(fetch) in set(map(loop_of, conversion.model.training)) - {None}
    is_own = any(_is_workers_own(conversion, node) for node in _behind(conversion, _conditions(conversion, fetch)))
    return is_beside and not is_own and not _is_partial(conversion, fetch)


def _behind(conversion: Conversion, nodes: list[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of these expressions, and of all that their names' values came from or depended on."""
    code, values, seen = conversion.code, conversion.values, set()
    runs = {fetch.call for fetch in conversion.model.fetches}
    while nodes:
        node = nodes.pop()
        if node in seen or values.tensors(node) or values.is_variable(node):
            continue
        seen.add(node)
        yield node
        if node in runs:
            continue
        nodes += ast.iter_child_nodes(node)
        nodes += [
            each for callee in values.calls.callees(node) for each in ast.walk(callee) if isinstance(each, ast.Return)
        ]
        stored = [n for n in code.nodes if isinstance(node, ast.Attribute) and getattr(n, "attr", "") == node.attr]
        for target in [*code.definitions(node), *(n for n in stored if isinstance(vars(n)["ctx"], ast.Store))]:
            nodes += _given_to(conversion, target)


def _given_to(conversion: Conversion, target: ast.AST) -> list[ast.AST]:
    code = conversion.code
    if isinstance(target, ast.arg):
        return list(conversion.values.calls.given_for(target))
    if not isinstance(target, ast.Name | ast.Attribute):
        return []
    if _is_step_number(conversion, target):
        return []
    statement = code.statement(target).node
    source = code.assigned(target) or getattr(statement, "value", None) or getattr(statement, "iter", None)
    tests = [outer.test for outer in code.ancestors(target) if isinstance(outer, ast.If)]
    return [*tests, *filter(None, [source]), *(vars(each)["value"] for each in additions(conversion, target))]


def _is_step_number(conversion: Conversion, target: ast.expr) -> bool:
    """As `step` is in `_, loss, step = sess.run([train_op, loss, global_step])`."""
    code, holder = conversion.code, conversion.code.parents[target]
    runs = [fetch for fetch in conversion.model.fetches if fetch.call is code.assigned(holder)]
    targets = getattr(holder, "elts", [])
    items = [getattr(fetch.wanted, "elts", []) for fetch in runs]
    wanted = [each[targets.index(target)] for each in items if targets and len(each) == len(targets)]
    return bool(wanted) and all(conversion.values.is_variable(n) or conversion.plumbing(n) for n in wanted)


def _is_workers_own(conversion: Conversion, node: ast.AST) -> bool:
    code = conversion.code
    if fetches := [fetch for fetch in conversion.model.fetches if fetch.call is node]:
        computed = [t for fetch in fetches for t in fetch.tensors if not conversion.plumbing.is_gone(t)]
        return any(tensor.inputs or tensor.effects for tensor in computed)
    if not isinstance(node, ast.Call):
        return is_task_index(conversion, node)
    is_drawn = bool(method_name(node)) and conversion.values.is_a(receiver(node), "RandomState", "Random", "DataSet")
    return is_drawn or is_task_index(conversion, node) or (code.dotted(node.func) or "").startswith(_CHANCE)
