"""Each `sess.run`, `.eval()` and `.run()` becomes a call of a tf.function that returns what was fetched."""

import ast
from itertools import groupby

from tfmigrate_sync.convert import feeds
from tfmigrate_sync.convert.arguments import operand, written
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.paths import LOOKUPS, Paths, Unreachable
from tfmigrate_sync.convert.plumbing import INITIALIZERS, LOCAL_INITIALIZERS
from tfmigrate_sync.convert.rules.datasets import switch_dataset
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.step_writer import StepWriter
from tfmigrate_sync.convert.values import leaves
from tfmigrate_sync.record.facts import Plain

STAGE = Stage.STEPS


def apply(conversion: Conversion) -> None:
    writer = StepWriter(conversion)
    for call, group in groupby(conversion.model.fetches, lambda fetch: fetch.call):
        fetches = list(group)
        try:
            if fetches[0].kind == "watched":
                writer.watch(fetches)
            elif any(map(conversion.model.needs_model, fetches)):
                writer.write(fetches)
            else:
                _evaluate_in_place(conversion, fetches[0])
        except Unreachable as reason:
            conversion.leave(call, str(reason))
    _look_up_names(conversion, writer.paths)
    feeds.name_keys(conversion)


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
    if isinstance(source, ast.Attribute) and conversion.values.is_a(source.value, "Iterator") and not fetch.feed:
        conversion.replace(fetch.call, ast.unparse(source.value), ".restart()")
    elif conversion.values.is_method(source, "Iterator", "make_initializer") and not fetch.feed:
        switch_dataset(conversion, fetch.call, source)
    elif code.api(source) == "report_uninitialized_variables":
        _never_wait(conversion, fetch)
    elif conversion.plumbing(wanted) or not conversion.values(wanted):
        _drop(conversion, fetch)
    elif any(isinstance(leaf, Plain) and isinstance(leaf.constant, str) for leaf in leaves(conversion.values(wanted))):
        raise Unreachable("this fetches by a name that no tensor of the model has")
    else:
        if any(tensor.effects for tensor in fetch.tensors):
            conversion.model.check_runs_everywhere(fetch)
            _check_not_added(conversion, fetch)
        is_single = conversion.values.is_variable(wanted) or conversion.code.api(fetch.call) == "train.global_step"
        parts = [*operand(wanted), ".numpy()"] if is_single else written(needs("steps.to_numpy"), wanted)
        if isinstance(code.parents[fetch.call], ast.Expr) and fetch.kind == "run":
            parts = [wanted]
        conversion.replace(fetch.node, *["lambda: "] * (fetch.kind == "final"), *parts)


def _check_not_added(conversion: Conversion, fetch: Fetch) -> None:
    names = [conversion.code.api(node) or method_name(node) for node in ast.walk(fetch.wanted)]
    if conversion.facts.workers > 1 and {"assign_add", "assign_sub"}.intersection(names):
        raise Unreachable("each worker added this to the one shared variable; now each has a copy of its own")


def _never_wait(conversion: Conversion, fetch: Fetch) -> None:
    """Variables have their values from the moment that they are made."""
    statement = conversion.code.statement(fetch.call).node
    if isinstance(statement, ast.While):
        conversion.remove(statement)
    else:
        conversion.replace(fetch.call, needs("np.array"), "([], bytes)")


def _drop(conversion: Conversion, fetch: Fetch) -> None:
    code, fetched = conversion.code, set(conversion.values.tensors(fetch.wanted))
    initializers = [node for node in conversion.plumbing.sources if fetched & set(conversion.values.tensors(node))]
    made_by = set(map(code.api, initializers))
    runs = [run for run in conversion.facts.runs if code.at(run.stack[-1]) is fetch.call]
    is_late = any(run.after_training for run in runs) if runs else code.is_in_loop(fetch.call)
    is_own_initializer = any(tensor.name.endswith("/Assign") for tensor in fetched)
    if is_late and (is_own_initializer or made_by & {*INITIALIZERS, "variables_initializer"}):
        conversion.leave(fetch.call, "this initializes variables again after training has begun")
    elif not fetched and not conversion.plumbing(fetch.wanted):
        conversion.leave(fetch.call, "this never ran, and the source does not say what it fetches")
    elif is_late and made_by & LOCAL_INITIALIZERS and any(name.startswith("metrics.") for name in code.api_names()):
        conversion.replace(fetch.call, needs("metrics.reset"), "()")
    elif isinstance(code.parents[fetch.call], ast.Expr):
        conversion.remove(fetch.call)
    else:
        conversion.replace(fetch.call, "None")
