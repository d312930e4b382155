"""Each `sess.run`, `.eval()` and `.run()` becomes a call of a tf.function that returns what was fetched."""

import ast
import json
import re
from itertools import groupby

from tfmigrate_sync.convert import feeds
from tfmigrate_sync.convert.arguments import operand, written
from tfmigrate_sync.convert.assignment import assignment_at
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.copies import check_copies
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.paths import LOOKUPS, Paths, Unreachable
from tfmigrate_sync.convert.plumbing import INITIALIZERS, LOCAL_INITIALIZERS
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.step_writer import StepWriter
from tfmigrate_sync.convert.value_parts import is_of, leaves
from tfmigrate_sync.record.facts import RESTART, Plain, Variable

STAGE = Stage.STEPS

_PART_OF_METRIC = re.compile(r"(/(true|false)_\w+/count|/\w+):0$")  # what follows the scope in a variable's name


def apply(conversion: Conversion) -> None:
    writer = StepWriter(conversion)
    _load_directly(conversion)
    for call, group in groupby(conversion.model.fetches, lambda fetch: fetch.call):
        fetches = list(group)
        _reset_metrics(conversion, fetches[0])
        for node in ast.walk(fetches[0].wanted):
            check_copies(conversion, node, fetches)
        try:
            if fetches[0].kind == "watched":
                writer.watch(fetches)
            elif fetches[0].choice or any(map(conversion.model.needs_model, fetches)):
                writer.write(fetches)
            else:
                _evaluate_in_place(conversion, fetches[0])
        except Unreachable as reason:
            conversion.leave(call, str(reason))
    _look_up_names(conversion, writer.paths)
    feeds.name_keys(conversion)


def _load_directly(conversion: Conversion) -> None:
    """`variable.load(value, session)` is a plain assignment."""
    for call in conversion.calls():
        if method_name(call) == "load" and (made := assignment_at(conversion, call)):
            check_copies(conversion, call, [Fetch(call, call)])
            if call in conversion.model.announced:  # `assignments` converts it
                for session in [*call.args[1:], *(each.value for each in call.keywords if each.arg == "session")]:
                    conversion.drop(session)
            else:
                conversion.replace(call, *operand(made.variable), ".assign(", made.value, ")")


def _look_up_names(conversion: Conversion, paths: Paths) -> None:
    """Outside the model, the step that fetches such a tensor finds it by itself."""
    for call in conversion.calls():
        if method_name(call) in LOOKUPS and call in conversion.model.traced and not conversion.plumbing(call):
            try:
                for value in list(conversion.values(call))[: len(conversion.values(call)) == 1]:
                    conversion.replace(call, paths.exposed(value))
            except Unreachable as reason:
                conversion.leave(call, str(reason))


def _evaluate_in_place(conversion: Conversion, fetch: Fetch) -> None:
    """Variables need no function to be read, and plumbing needs nothing at all."""
    code, wanted = conversion.code, fetch.wanted
    source = code.resolved(wanted)
    if any(is_of(leaf, RESTART) for leaf in leaves(fetch.values)):
        _restart(conversion, fetch)
    elif conversion.values.queue_verb(wanted):
        conversion.kept.add(wanted)
        conversion.replace(fetch.call, wanted)
    elif code.api(source) == "report_uninitialized_variables" or getattr(source, "attr", "").startswith("ready_"):
        _never_wait(conversion, fetch)
    elif conversion.plumbing(wanted) or not conversion.values(wanted):
        _drop(conversion, fetch)
    elif any(isinstance(leaf, Plain) and isinstance(leaf.constant, str) for leaf in leaves(conversion.values(wanted))):
        raise Unreachable("this fetches by a name that no tensor of the model has")
    else:
        is_single = conversion.values.is_variable(wanted) or conversion.code.api(fetch.call) == "train.global_step"
        parts = [*operand(wanted), ".numpy()"] if is_single else written(needs("steps.to_numpy"), wanted)
        if isinstance(code.parents[fetch.call], ast.Expr) and fetch.kind == "run":
            parts = [wanted]
        conversion.replace(fetch.node, *["lambda: "] * (fetch.kind == "final"), *parts)


def _never_wait(conversion: Conversion, fetch: Fetch) -> None:
    """Variables have their values from the moment that they are made."""
    statement = conversion.code.statement(fetch.call).node
    if isinstance(statement, ast.While):
        conversion.remove(statement)
    else:
        conversion.replace(fetch.call, needs("np.array"), "([], bytes)")


def _restart(conversion: Conversion, fetch: Fetch) -> None:
    """What was an iterator's initializer is now a function."""
    values, call = conversion.values, fetch.call
    parts = getattr(fetch.wanted, "elts", [fetch.wanted])
    starts = [part for part in parts if not conversion.plumbing(part)]
    if len(parts) == 1 and values.is_a(parts[0], RESTART):
        conversion.replace(call, *operand(parts[0]), "()")
    elif isinstance(conversion.code.parents[call], ast.Expr) and all(values.is_a(part, RESTART) for part in starts):
        lines = [conversion.statement_like(call, *operand(part), "()") for part in starts]
        conversion.code.document(call).substitute(conversion.code.statement(call), *lines, keep_comments=True)
    else:
        raise Unreachable("this starts an iterator and does something else too; give the iterator its own call")


def _initializers(conversion: Conversion, fetch: Fetch) -> list[ast.AST]:
    """The calls that made the operations which this fetches, those inside a group included."""
    values, fetched = conversion.values, set(fetch.tensors)
    found = [node for node in conversion.plumbing.sources if fetched & set(values.tensors(node))]
    groups = [node for node in found if conversion.code.api(node) == "group"]
    grouped = {tensor for group in groups for node in ast.walk(group) for tensor in values.tensors(node)}
    return [node for node in conversion.plumbing.sources if (fetched | grouped) & set(values.tensors(node))]


def _initialized_by(conversion: Conversion, initializer: ast.AST) -> list[Variable]:
    given = bind(initializer, ["var_list"]).get("var_list") if isinstance(initializer, ast.Call) else None
    return [leaf for leaf in leaves(conversion.values(given)) if isinstance(leaf, Variable) and leaf.origin]


def _is_of_metrics(conversion: Conversion, initializer: ast.AST) -> bool:
    code = conversion.code
    makers = {code.at(variable.origin[-1]) for variable in _initialized_by(conversion, initializer)}
    are_metrics = bool(makers) and all(map(conversion.values.is_metric, makers))
    return are_metrics or code.api(initializer) in LOCAL_INITIALIZERS


def _reset_metrics(conversion: Conversion, fetch: Fetch) -> None:
    code = conversion.code
    is_early = conversion.values.recorded(fetch.call) and not conversion.model.is_late(fetch)
    if is_early or not any(name.startswith("metrics.") or ".streaming_" in name for name in code.api_names()):
        return
    for node in [node for node in _initializers(conversion, fetch) if _is_of_metrics(conversion, node)]:
        variables = _initialized_by(conversion, node)
        calls = [call for call in conversion.calls() if conversion.values.is_metric(call)]
        every = {tensor.origin for call in calls for tensor in conversion.values.tensors(call)}
        some = variables if {variable.origin for variable in variables} != every else []
        scopes = {json.dumps(_PART_OF_METRIC.sub("", variable.name)) for variable in some}
        reset = new(*written(needs("metrics.reset"), *sorted(scopes)))
        code.document(fetch.call).insert_before(code.statement(fetch.call), reset)


def _drop(conversion: Conversion, fetch: Fetch) -> None:
    code, is_late = conversion.code, conversion.model.is_late(fetch)
    made_by = {code.api(node) for node in _initializers(conversion, fetch) if not _is_of_metrics(conversion, node)}
    is_own_initializer = any(tensor.name.endswith("/Assign") for tensor in fetch.tensors)
    causes = [code.at(stack[-1]) for tensor in fetch.tensors for stack in tensor.effects if stack]
    made = [call for call in conversion.calls() if code.api(call) in ("Variable", "get_variable")] if is_late else []
    has_locals = any(code.api(node) == "GraphKeys.LOCAL_VARIABLES" for call in made for node in ast.walk(call))
    resets_locals = has_locals and any(
        code.api(node) in LOCAL_INITIALIZERS for node in _initializers(conversion, fetch)
    )
    if is_late and (is_own_initializer or resets_locals or made_by & {*INITIALIZERS, "variables_initializer"}):
        conversion.leave(fetch.call, "this initializes variables again after training has begun")
    elif is_late and any(map(conversion.model.is_restart, causes)):
        conversion.leave(fetch.call, "this starts an iterator inside a group; give the iterator its own call")
    elif not fetch.tensors and not conversion.plumbing(fetch.wanted):
        conversion.leave(fetch.call, "this never ran, and the source does not say what it fetches")
    elif isinstance(code.parents[fetch.call], ast.Expr):
        conversion.remove(fetch.call)
    else:
        conversion.replace(fetch.call, "None")
