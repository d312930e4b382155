"""An update used to happen when it was fetched. Now the step that wants it passes a switch to the model."""

import ast
import re
from collections.abc import Iterable, Mapping

from tfmigrate_sync.convert import feeds
from tfmigrate_sync.convert.arguments import arguments
from tfmigrate_sync.convert.assignment import assignment_at
from tfmigrate_sync.convert.chains import Chain, from_model, is_taken_by, pass_down
from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.copies import check_copies, classify, is_in_step
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.rules.queues import BATCHES, reads_example
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.INPUTS

_CONTROL_FLOW = re.compile(
    r"dynamic_(rnn|decode)|\.crf_|\.(LSTM|GRU|SimpleRNN|LSTMBlockFusedCell)$|^(while_loop|cond|case|map_fn|scan|foldl)$"
)
_MAY_NORMALIZE = ("BatchNormalizationBase", "BatchNormalization", "Model", "Sequential", "TimeDistributed")
_MOVING = ("statistics", "average", "moving")
# The kinds of call that always run, with the keyword that tells them whether to make their change.
_KEYWORDS = {
    "statistics": "update",
    "average": "update",
    "metric": "update",
    "moving": "update",
    "gradients": "needed",
    "batch": "needed",
    "loop": "needed",
}


def apply(conversion: Conversion) -> None:
    model = conversion.model
    fetches = [fetch for fetch in model.fetches if fetch.kind != "watched" and model.needs_model(fetch)]
    kinds = {call: kind for call in conversion.calls() if call in model.traced and (kind := _kind(conversion, call))}
    _leave_unknown_effects(conversion, fetches, kinds)
    chains = {chain: kind for call, kind in kinds.items() for chain in from_model(conversion, call)}
    wanted = {chain: _wanting(conversion, chain, kind, fetches) for chain, kind in chains.items()}
    training = frozenset(fetch for chain, kind in chains.items() if kind == "optimizer" for fetch in wanted[chain])
    model.training = training

    names = {frozenset(fetches): "True", frozenset(): "False"}
    given = {}
    for chain, kind in chains.items():
        group = wanted[chain]
        if kind == "gradients":
            group |= training
        elif kind == "loop":
            group = group if conversion.values.recorded(chain[-1]) else frozenset(fetches)
        elif not group and not any(is_taken_by(conversion, chain, stack) for stack in conversion.facts.effects):
            # Only other arguments reach this call. It stands in for one that training does use.
            group = training if kind not in ("assignment", "start") else group
            if kind == "assignment":
                conversion.leave(chain[-1], "this assignment never ran, so it is not known which step wants it")
        if not group and conversion.values.queue_verb(chain[-1]) == "enqueue":
            conversion.leave(chain[-1], "only a queue runner fills this queue, and native code has none")
        if kind == "optimizer" and wanted[chain]:
            _check_is_synchronous(conversion, chain[-1])
        is_shared = kind == "assignment" and classify(conversion, chain[-1], group)
        if (is_shared or kind in _MOVING) and group & training:
            group = _without_evaluation(conversion, chain[-1], group)
        if kind == "assignment":
            check_copies(conversion, chain[-1], group)
        if group not in names:
            names[group] = _switch_name(conversion, chain, group == training)
            model.parameters[names[group]] = "False"
            for fetch in group:
                model.switches.setdefault(fetch, []).append(names[group])
        given[chain] = names[group]

    _note_branches(conversion, kinds)
    for call, switch in pass_down(conversion, given, "False", "update").items():
        assert isinstance(call, ast.Call)
        if kinds[call] == "metric" and _is_shared(conversion, call, wanted):
            conversion.add(call, 'update="shared"' if switch == "True" else f'update={switch} and "shared"')
        elif switch != "True" and kinds[call] in _KEYWORDS:
            conversion.add(call, f"{_KEYWORDS[kinds[call]]}={switch}")
            model.switched[call] = switch
        elif switch != "True":
            model.guards[call] = switch


def _kind(conversion: Conversion, call: ast.Call) -> str | None:
    values, api = conversion.values, conversion.code.api(call)
    last = api.rpartition(".")[2]
    if values.is_method(call, "Optimizer", "minimize", "apply_gradients") and not values.calls.callees(call):
        return "optimizer"
    if api == "gradients" or (
        values.is_method(call, "Optimizer", "compute_gradients") and not values.calls.callees(call)
    ):
        # TensorFlow prunes the gradients that a step has no use for, but not those of loops and branches.
        return "gradients" if any(map(_CONTROL_FLOW.search, conversion.code.api_names())) else None
    if last == "dynamic_decode":
        return "loop"
    if last in ("create_train_op", "optimize_loss"):
        return "optimizer"
    if values.is_method(call, "ExponentialMovingAverage", "apply"):
        return "average"
    if values.is_method(call, "Iterator", "get_next") or api in BATCHES:
        return "batch"
    if verb := values.queue_verb(call):
        return "batch" if verb == "dequeue" else "start"
    if values.starts_on_inputs(call):
        return "start"
    if api.endswith("moving_averages.assign_moving_average"):
        return "moving"
    if assignment_at(conversion, call):
        return "assignment"
    layer = receiver(call) if method_name(call) == "apply" else call.func
    is_stock = values.is_a(layer, *_MAY_NORMALIZE) and not values.calls.callees(call)
    is_computed_at_once = (last == "Sequential" or values.is_method(call, "Sequential", "add")) and any(
        stack[-1:] == (conversion.code.span(call),) for stack in conversion.facts.effects
    )
    if (is_stock or is_computed_at_once) and "BatchNormalization" in conversion.code.attributes | conversion.names:
        return "statistics"
    if values.is_metric(call):
        return "metric"
    may_normalize = api.startswith("contrib.") and "normalizer_fn" in {*conversion.names, *arguments(conversion, call)}
    may_normalize = may_normalize and literal(arguments(conversion, call).get("normalizer_fn")) is not None
    if last in ("batch_norm", "batch_normalization") and api != "nn.batch_normalization":
        return "statistics"
    return (
        "statistics" if may_normalize and (last in ("fully_connected", "repeat", "stack") or "conv" in last) else None
    )


def _wanting(conversion: Conversion, chain: Chain, kind: str, fetches: list[Fetch]) -> frozenset[Fetch]:
    def wants(fetch: Fetch) -> bool:
        fed = feeds.origins(conversion, feeds.keys_of(conversion, fetch.feed)) if kind == "batch" else ()
        if any(is_taken_by(conversion, chain, origin) for origin in fed if origin):
            return False  # it is still read if the step needs a part that it was not given
        gradients = {stack for tensor in fetch.tensors for stack in tensor.gradients}
        causes = gradients if kind in ("gradients", "loop") else conversion.model.effects_of(fetch)
        return any(is_taken_by(conversion, chain, stack) for stack in causes)

    # A hook may ask for gradients along with any step.
    is_watched = kind in ("gradients", "loop") and any(
        wants(f) for f in conversion.model.fetches if f.kind == "watched"
    )
    return frozenset(fetch for fetch in fetches if is_watched or wants(fetch))


def _leave_unknown_effects(conversion: Conversion, fetches: list[Fetch], known: Iterable[ast.AST]) -> None:
    for fetch in fetches:
        for stack in conversion.model.effects_of(fetch):
            node = conversion.code.at(stack[-1])
            is_known = not node or node in known or reads_example(conversion, node)
            if node and not is_known and not conversion.code.is_inside(node, fetch.wanted):
                conversion.leave(node, "this changes state in a way that has no native form here")


def _without_evaluation(conversion: Conversion, call: ast.AST, group: frozenset[Fetch]) -> frozenset[Fetch]:
    """A layer may move its statistics whenever it is computed. One worker must be able to evaluate alone."""
    updating = {fetch for fetch in group if any(map(conversion.plumbing.is_gone, fetch.tensors))}
    kept = group & (conversion.model.training | updating)
    if kept != group:
        conversion.note(call, "only training moves these statistics now, even if evaluation uses training mode")
    return kept


def _check_is_synchronous(conversion: Conversion, update: ast.AST) -> None:
    facts, target = conversion.facts, conversion.target
    is_joint = any(conversion.code.at(each.origin[-1]) is update for each in facts.aggregations)
    has_run = isinstance(update, ast.expr) and conversion.values.recorded(update)
    if has_run and not is_joint and facts.workers > 1 and target.is_synchronous and not target.has_servers:
        conversion.leave(update, "each worker made this update by itself, and each now has its own copy of the weights")


def _is_shared(conversion: Conversion, metric: ast.Call, wanted: Mapping[Chain, frozenset[Fetch]]) -> bool:
    """Whether the workers add to one metric's totals all at once. Other sharing is noted, and ends."""
    facts, code = conversion.facts, conversion.code
    fetches = {fetch for chain, group in wanted.items() if chain[-1] is metric for fetch in group}
    is_on_server = any(
        code.at(stack[-1]) is metric and job == conversion.plan.ps_job for stack, job in facts.writes if stack
    )
    if not is_on_server or facts.workers < 2 or all(conversion.values.ran_on_some_workers(f.call) for f in fetches):
        return False
    in_step = all(fetch in conversion.model.training or is_in_step(conversion, fetch) for fetch in fetches)
    if in_step and not conversion.target.has_servers:
        return True
    conversion.note(metric, "each worker now has its own totals of this metric; they were on a parameter server")
    return False


def _note_branches(conversion: Conversion, kinds: Mapping[ast.Call, str]) -> None:
    model = conversion.model
    for cond, nodes in model.branches.items():
        inside = {call: kinds[call] for call in nodes if isinstance(call, ast.Call) and call in kinds}
        if any(kind in _MOVING or call in model.shared_assignments for call, kind in inside.items()):
            model.conds_with_updates.add(cond)
        for call, kind in inside.items():
            is_immediate = kind in ("assignment", "metric") and call not in model.shared_assignments
            if kind in ("optimizer", "batch") or (is_immediate and cond in model.conds_with_updates):
                conversion.leave(call, "this happens only in one branch of a `cond`, and a step cannot switch it so")


def _switch_name(conversion: Conversion, chain: Chain, is_training: bool) -> str:
    if is_training:
        return conversion.fresh("training", "apply_updates")
    for link in reversed(chain):
        statement = conversion.code.statement(link).node
        if isinstance(statement, ast.Assign):
            target = getattr(statement.targets[0], "elts", statement.targets)[-1]
            words = re.findall(r"[a-zA-Z]\w*", ast.unparse(target)) or ["update"]
            return conversion.fresh(f"with_{words[-1]}")
    return conversion.fresh("with_update")
