"""The `numpy` that the user's modules import: today's, with what NumPy 1.16 still had. Libraries get the real one."""

import functools
import math
import pkgutil
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import numpy as np

from tfmigrate_compat import imports
from tfmigrate_compat.api.names import NUMPY_RENAMED


def install() -> None:
    module = _view()
    imports.substitute("numpy", lambda: module)
    vars(np.lib)["pad"] = np.pad
    # Otherwise a printed list of losses reads [np.float32(0.5), ...].
    np.set_printoptions(legacy="1.25")


def _view() -> ModuleType:
    module = ModuleType(np.__name__, np.__doc__)
    vars(module).update(
        {old: pkgutil.resolve_name(new if "." in new else f"builtins.{new}") for old, new in NUMPY_RENAMED.items()},
        **{name: _taking_ragged(getattr(np, name)) for name in ("array", "asarray", "asanyarray")},
        **{name: _taking_iterators(getattr(np, name)) for name in ("column_stack", "hstack", "stack", "vstack")},
        NINF=-np.inf,
        asfarray=lambda a, dtype=float: np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else float),
        asscalar=lambda a: a.item(),
        fromstring=_fromstring,
        in1d=lambda first, *args, **kwargs: np.isin(first, *args, **kwargs).ravel(),
        linspace=lambda start, stop, num=50, *args, **kwargs: np.linspace(start, stop, int(num), *args, **kwargs),
        math=math,
        __getattr__=functools.partial(imports.member, np),
        __dir__=functools.partial(dir, np),
        __all__=[name for name in np.__all__ if name not in NUMPY_RENAMED],
    )
    return module


def _taking_ragged(make_array: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    """Sequences of unequal lengths used to become an array of objects, and copy=False meant "only if needed"."""

    @functools.wraps(make_array)
    def make(*args: Any, **kwargs: Any) -> np.ndarray:
        if kwargs.get("copy") is False:
            kwargs["copy"] = None
        try:
            return make_array(*args, **kwargs)
        except ValueError as error:
            if "inhomogeneous" not in str(error) or len(args) > 1 or kwargs.get("dtype") is not None:
                raise
        return make_array(*args, **kwargs | {"dtype": object})

    return make


def _taking_iterators(stack: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    @functools.wraps(stack)
    def call(arrays: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        return stack(list(arrays) if isinstance(arrays, Iterator) else arrays, *args, **kwargs)

    return call


def _fromstring(string: Any, dtype: Any = float, count: int = -1, sep: str = "") -> np.ndarray:
    if sep:
        return np.fromstring(string, dtype, count, sep=sep)
    return np.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()
