"""What code meant on Python 2 and old libraries. `rewrite` makes a user's code call these."""

import collections.abc
import io
import math
import operator
import time
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any


def divide(left: Any, right: Any, in_place: bool = False) -> Any:
    """Python 2's `/`: integers floor, also in arrays and tensors."""
    if _is_integer(left) and _is_integer(right):
        return operator.ifloordiv(left, right) if in_place else left // right
    if hasattr(left, "__div__") and not hasattr(left, "__truediv__"):
        return left.__div__(right)
    return operator.itruediv(left, right) if in_place else left / right


def _is_integer(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_integer, value))
    if type(value).__module__.startswith("pandas"):  # its `/` never floored
        return False
    dtype = getattr(value, "dtype", None)
    if dtype is None:
        return hasattr(value, "__index__")
    return getattr(dtype, "kind", None) in ("i", "u", "b") or getattr(dtype, "is_integer", False)


def round_half_away(value: Any, ndigits: int = 0) -> float:
    """Python 2's `round`: a float, with halves rounded away from zero."""
    exact = float(number(value))
    if not math.isfinite(exact):
        return exact
    return float(Decimal(exact).quantize(Decimal(1).scaleb(-ndigits), ROUND_HALF_UP, Context(prec=1000)))


def number(value: Any) -> Any:
    """The element of an array that has only one, which NumPy used to give wherever a number was needed."""
    return value.item() if _has_one_element(value) else value


def _has_one_element(value: Any) -> bool:
    return hasattr(value, "__array_interface__") and getattr(value, "ndim", 0) > 0 and value.size == 1


class _Formattable:
    """An array of one element, which is a number to `%f` and `%d` and still an array to `%s`."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __float__(self) -> float:
        return float(self.array.item())

    def __int__(self) -> int:
        return int(self.array.item())

    def __str__(self) -> str:
        return str(self.array)

    def __repr__(self) -> str:
        return repr(self.array)


def format_values(values: Any) -> Any:
    """The right side of `"..." % values`."""
    if type(values) is tuple:
        return tuple(_Formattable(value) if _has_one_element(value) else value for value in values)
    return _Formattable(values) if _has_one_element(values) else values


def modulo(left: Any, right: Any) -> Any:
    return left % (format_values(right) if isinstance(left, str) else right)


def tostring(owner: Any) -> Any:
    """The method `owner.tostring`, which arrays have lost."""
    return owner.tostring if hasattr(owner, "tostring") else owner.tobytes


def decode(owner: Any) -> Any:
    """The method `owner.decode`. What Python 2 read as bytes is text already."""
    return (lambda *_, **__: owner) if isinstance(owner, str) else owner.decode


def write(file: Any) -> Any:
    """The method `file.write`. Python 2's files took text and bytes alike."""
    if isinstance(file, io.BufferedIOBase):
        return lambda data: file.write(data.encode() if isinstance(data, str) else data)
    if isinstance(file, io.TextIOWrapper):
        return lambda data: file.write(data) if isinstance(data, str) else file.flush() or file.buffer.write(data)  # type: ignore[func-returns-value]
    return file.write


def with_binary_files(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Python 2 could pickle with a file that was opened as text."""
    return function(*(arg.buffer if isinstance(arg, io.TextIOWrapper) else arg for arg in args), **keywords)


def restore_standard_library() -> None:
    """Names that went from Python after the last release that TensorFlow 1 ran on."""
    vars(time).setdefault("clock", time.process_time)
    for name in "Callable", "Iterable", "Iterator", "Mapping", "MutableMapping", "Sequence":
        vars(collections).setdefault(name, getattr(collections.abc, name))


def as_compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keeps AutoGraph from compiling a function anew from its file, which holds Python 2."""
    function.autograph_info__ = None  # type: ignore[attr-defined]
    return function
