"""Asks the installed TensorFlow what each tf.compat.v1 name is called now, and how its signature changed."""

import inspect
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from tfmigrate_sync.record.facts import Parameter, Successor

_MISSING = object()

_ASSERTIONS = "greater_equal less_equal near negative non_negative non_positive none_equal positive"
# TensorFlow's own table sends these to compat.v1, although they have a successor that means the same.
_KEPT_OUT_OF_THE_TABLE = {
    "set_random_seed": "random.set_seed",
    "random.set_random_seed": "random.set_seed",
    "nn.softmax_cross_entropy_with_logits_v2": "nn.softmax_cross_entropy_with_logits",
    "nn.avg_pool": "nn.avg_pool2d",
    "nn.max_pool": "nn.max_pool2d",
    "arg_max": "argmax",
    "arg_min": "argmin",
    "where_v2": "where",
    "py_func": "numpy_function",
    "train.NewCheckpointReader": "train.load_checkpoint",
    "nn.depthwise_conv2d_native": "nn.depthwise_conv2d",
    **{
        f"initializers.{kind}": f"{kind}_initializer"
        for kind in ["constant", "ones", "random_normal", "random_uniform", "zeros"]
    },
    **{f"assert_{kind}": f"debugging.assert_{kind}" for kind in _ASSERTIONS.split()},
    "gfile.FastGFile": "io.gfile.GFile",
}


def find_successors(names: Iterable[str]) -> dict[str, Successor]:
    old_api, new_api = (import_module(f"tensorflow._api.v2.compat.{version}") for version in ("v1", "v2"))
    renames = import_module("tensorflow.tools.compatibility.all_renames_v2").symbol_renames
    found = {}
    for name in names:
        old = _look_up(old_api, name)
        if name.startswith("contrib.slim.learning."):
            old = _look_up(import_module("tf_slim.learning"), name.rpartition(".")[2])
        elif name.startswith("contrib.training."):
            old = _look_up(import_module("tf_slim.training.training"), name.rpartition(".")[2])
        elif name.startswith(("contrib.slim.", "contrib.layers.")):
            old = _look_up(import_module("tf_slim"), name.rpartition(".")[2])
        elif name.startswith("python."):
            old = _look_up(import_module("tensorflow.python"), name.removeprefix("python."))
        if old is _MISSING:
            continue
        found[name] = Successor(_parameters(old))
        renamed = renames.get(f"tf.{name}", "").removeprefix("tf.")
        candidates = [_KEPT_OUT_OF_THE_TABLE.get(name), renamed, name, *getattr(old, "_tf_api_names", ())]
        if name.startswith("python."):  # an internal module's member, which may well be public too
            last = name.rpartition(".")[2]
            candidates = [each for each in [*candidates, last] if each and _look_up(new_api, each) is old]
        for candidate in [each for each in candidates if each and not each.startswith("compat.")]:
            new = _look_up(new_api, candidate)
            if new is not _MISSING:
                found[name] = Successor(_parameters(old), candidate, _parameters(new))
                break
    return found


def _look_up(module: Any, name: str) -> Any:
    for part in name.split("."):
        module = getattr(module, part, _MISSING)
    return module


def _parameters(function: Any) -> tuple[Parameter, ...]:
    try:
        # The class tf.Variable hands its arguments to this method.
        parameters = inspect.signature(getattr(function, "_variable_call", function)).parameters.values()
    except (TypeError, ValueError):  # not a function, or written in C
        return ()
    is_simple = (int, float, str, type(None))
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    return tuple(Parameter(p.name, repr(p.default) if isinstance(p.default, is_simple) else None) for p in named)
