"""Finds the places where a script asks for tensors to be computed."""

import ast
from dataclasses import dataclass, replace
from typing import Literal

from tfmigrate_sync.convert.arguments import arguments
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.callers import Callers, readings
from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.plumbing import SESSIONS
from tfmigrate_sync.convert.value_parts import leaves
from tfmigrate_sync.record.facts import RESTART, Tensor, Value, Variable

SLIM_LOOP = "contrib.slim.learning.train"

# A hook's argument that holds tensors, which the hook has computed along with a step.
_WATCHED = {
    "train.SessionRunArgs": "fetches",
    "train.LoggingTensorHook": "tensors",
    "train.NanTensorHook": "loss_tensor",
    "train.SummarySaverHook": "summary_op",
    # A SavedModel's signature picks its outputs in the same way.
    "build_tensor_info": "tensor",
    "predict_signature_def": "outputs",
    "simple_save": "outputs",
}


@dataclass(frozen=True)
class Fetch:
    """A `run` is computed on the spot, a `final` one when a loop sees fit, a `watched` one along with each step.

    A helper that fetches different things for different callers has one Fetch for each `via`.
    """

    call: ast.Call
    wanted: ast.expr
    feed: ast.expr | None = None
    kind: Literal["run", "final", "watched"] = "run"
    via: Callers = ()
    values: frozenset[Value] = frozenset()  # of `wanted`
    keys: tuple[frozenset[Value], ...] = ()  # of a feed that is written out in the call
    doubts: frozenset[ast.AST] = frozenset()  # see Reading
    choice: str = ""  # where the script chooses as it goes, each candidate is a Fetch, under this name

    @property
    def tensors(self) -> list[Tensor]:
        return [leaf for leaf in leaves(self.values) if isinstance(leaf, Tensor)]

    @property
    def node(self) -> ast.expr:
        """The expression that goes."""
        return self.call if self.kind == "run" else self.wanted


def find_fetches(conversion: Conversion) -> list[Fetch]:
    shown, found = set(conversion.shown()), []
    for fetch in [fetch for call in conversion.calls() if (fetch := _fetch_at(conversion, call))]:
        keys = fetch.feed.keys if isinstance(fetch.feed, ast.Dict) and all(fetch.feed.keys) else []
        for reading in readings(conversion, [fetch.wanted, *filter(None, keys)], shown):
            wanted, *fed = (frozenset(map(conversion.values.looked_up, values)) for values in reading.values)
            found.append(replace(fetch, via=reading.via, values=wanted, keys=tuple(fed), doubts=reading.doubts))
    return found


def _fetch_at(conversion: Conversion, call: ast.Call) -> Fetch | None:
    values, api = conversion.values, conversion.code.api(call)
    if isinstance(inner := conversion.code.parents[call], ast.Lambda) and _is_step_function(conversion, inner):
        return None
    if call.args and isinstance(inner := call.args[0], ast.Lambda) and _is_step_function(conversion, inner):
        return _run_at(call, inner.body)
    if values.is_method(call, SESSIONS, "run") or values.is_method(call, "StepContext", "run_with_hooks"):
        return _run_at(call, call)
    if method_name(call) == "run" and values.is_a(receiver(call), RESTART):
        return Fetch(call, receiver(call))
    if method_name(call) in ("eval", "run") and any(isinstance(v, Tensor | Variable) for v in values(receiver(call))):
        feed = None if values.is_variable(receiver(call)) else bind(call, ["feed_dict"]).get("feed_dict")
        return Fetch(call, receiver(call), _unless_none(feed))
    given = arguments(conversion, call) if api else {}
    if api == "train.global_step" and "global_step_tensor" in given:
        return Fetch(call, given["global_step_tensor"])
    if api == SLIM_LOOP and "train_op" in given:
        return Fetch(call, given["train_op"], kind="final")
    if api == "train.FinalOpsHook" and "final_ops" in given:
        return Fetch(call, given["final_ops"], _unless_none(given.get("final_ops_feed_dict")), "final")
    wanted = _unless_none(given.get(_WATCHED.get(exporter(conversion, call) or api, "")))
    if wanted and exporter(conversion, call) and all(tensor.is_input for tensor in values.tensors(wanted)):
        return None
    return Fetch(call, wanted, kind="watched") if wanted else None


def exporter(conversion: Conversion, call: ast.Call) -> str:
    """The name of a function of tf.saved_model, each of which had several homes."""
    home, _, name = conversion.code.api(call).rpartition(".")
    return name * home.startswith("saved_model")


def _is_step_function(conversion: Conversion, function: ast.Lambda) -> bool:
    """As in `run_step_fn(lambda context: context.session.run(...))`."""
    is_run = method_name(function.body) in ("run", "run_with_hooks")
    return is_run and method_name(conversion.code.parents[function]) == "run_step_fn"


def _run_at(call: ast.Call, run: ast.expr) -> Fetch | None:
    given = bind(run, ["fetches", "feed_dict"]) if isinstance(run, ast.Call) else {}
    return Fetch(call, given["fetches"], _unless_none(given.get("feed_dict"))) if "fetches" in given else None


def _unless_none(node: ast.expr | None) -> ast.expr | None:
    return None if literal(node) in (None, {}) else node
