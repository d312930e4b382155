"""Calls written for the signatures of TensorFlow 0.x, recognised by what they pass."""

import functools
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfmigrate_compat.api.names import OLD_KEYWORDS, OLD_SIGNATURES

_VARIABLE_OPS = ("Variable", "VariableV2", "VarHandleOp")


def _is_axis(value: Any) -> bool:
    if tf.is_tensor(value):
        return value.dtype.is_integer and value.shape.ndims == 0
    return isinstance(value, numbers.Integral)


def _is_float(value: Any) -> bool:
    return value.dtype.is_floating if tf.is_tensor(value) else np.asarray(value).dtype.kind == "f"


def _is_learned(value: Any) -> bool:
    """Whether a variable is among the things that a value is computed from."""
    pending, seen = [value.op] if tf.is_tensor(value) else [], set()
    while pending:
        op = pending.pop()
        if op.type in _VARIABLE_OPS:
            return True
        if op not in seen:
            seen.add(op)
            pending += [tensor.op for tensor in op.inputs]
    return False


def _only_learned(args: Sequence[Any], position: int) -> bool:
    return len(args) > 1 and _is_learned(args[position]) and not _is_learned(args[1 - position])


def _logits_first_unless_shown(args: Sequence[Any]) -> bool:
    # 1.x took no positional arguments here. Only the latest tf.compat.v1 takes them, labels first.
    return not _only_learned(args, 1)


def _logits_first_if_shown(args: Sequence[Any]) -> bool:
    # Both eras took positional arguments here.
    return _only_learned(args, 0) if len(args) > 1 else _is_learned(args[0])


def _inputs_third(args: Sequence[Any]) -> bool:
    return len(args) > 2 and _is_float(args[2]) and _is_learned(args[2])


_IS_OLD: dict[str, Callable[[Sequence[Any]], bool]] = {
    "concat": lambda args: _is_axis(args[0]),
    "split": lambda args: _is_axis(args[0]),
    "sparse_split": lambda args: True,
    "nn.ctc_loss": lambda args: not isinstance(args[0], tf.SparseTensor),
    "nn.log_poisson_loss": _logits_first_if_shown,
    "nn.nce_loss": _inputs_third,
    "nn.sampled_softmax_loss": _inputs_third,
    "nn.sigmoid_cross_entropy_with_logits": _logits_first_unless_shown,
    "nn.softmax_cross_entropy_with_logits": _logits_first_unless_shown,
    "nn.sparse_softmax_cross_entropy_with_logits": lambda args: _is_float(args[0]),
    "nn.weighted_cross_entropy_with_logits": _logits_first_if_shown,
}


def in_old_order(name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether a call of `tf.<name>` passes its positional arguments as OLD_SIGNATURES lists them."""
    if name not in OLD_SIGNATURES or not 0 < len(args) <= len(OLD_SIGNATURES[name]):
        return False
    named = _renamed(name, kwargs)
    return named.keys().isdisjoint(OLD_SIGNATURES[name][: len(args)]) and _IS_OLD[name](args)


def _renamed(name: str, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    keywords = OLD_KEYWORDS.get(name, {})
    return {keywords.get(keyword, keyword): value for keyword, value in kwargs.items()}


def adapted(name: str, target: Any) -> Any:
    """`target`, which a script calls `tf.<name>`, made to take that name's old arguments too."""
    return _adapter(name, target) if name in OLD_SIGNATURES or name in OLD_KEYWORDS else target


@functools.cache
def _adapter(name: str, target: Any) -> Any:
    if isinstance(target, type):
        # In place, because scripts also use classes with isinstance.
        target.__init__ = _adapter(name, target.__init__)  # type: ignore[misc]
        return target

    @functools.wraps(target, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        if in_old_order(name, args, kwargs):
            return target(**dict(zip(OLD_SIGNATURES[name], args, strict=False)), **_renamed(name, kwargs))
        return target(*args, **_renamed(name, kwargs))

    return call
