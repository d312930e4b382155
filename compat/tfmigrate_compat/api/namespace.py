"""The modules that a legacy script sees. Each attribute is looked up in the tables of names.py when it is read."""

import contextlib
import functools
import importlib
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.util.lazy_loader import LazyLoader

from tfmigrate_compat.api import names, signatures
from tfmigrate_compat.errors import NameNotProvided
from tfmigrate_compat.imports import member

_V1 = tf.compat.v1
_MISSING: Any = object()
_ALIASES = {path.removeprefix("tensorflow."): target for path, target in names.MODULES.items()}
# Where a name that has left an internal module is looked for.
_PUBLIC_HOMES = ("", "nn", "train", "graph_util", "layers")


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _parents(name: str) -> Iterator[str]:
    while name := name.rpartition(".")[0]:
        yield name


_NAMESPACES = {*names.PROVIDERS, *(p for name in (*names.RENAMED, *names.PROVIDERS, *_ALIASES) for p in _parents(name))}


class Namespace(ModuleType):
    """`tf` or a module below it. Functions and classes are not cached, so later patches of TensorFlow show through."""

    def __init__(self, path: str, modules: tuple[ModuleType, ...]) -> None:
        super().__init__(f"tensorflow.{path}".rstrip("."))
        # `modules` are the real modules at this path, in order of preference.
        vars(self).update(_path=path, _modules=modules, __file__=tf.__file__)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [name for name in dir(self) if not name.startswith("_")]
        value = self._find(name)
        if value is _MISSING:
            dotted = _join(self._path, name)
            if not name.startswith("__") and (reason := names.why_not_provided(dotted)):
                raise NameNotProvided(f"tf.{dotted} is not provided: {reason}")
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}", name=name, obj=self)
        if isinstance(value, Namespace):
            vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        # Scripts set switches in TensorFlow's internals, such as the one for deprecation warnings.
        if self._is_internal() and self._modules:
            setattr(self._modules[0], name, value)
        else:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        renamed = (name.rpartition(".") for name in names.RENAMED)
        found = {name for path, _, name in renamed if path == self._path}
        for module in (*self._providers(), *self._modules):
            found.update(getattr(module, "__all__", None) or dir(module))
        return sorted(found)

    def _is_internal(self) -> bool:
        return self._path.partition(".")[0] == "python"

    def _providers(self) -> Iterator[ModuleType]:
        return (importlib.import_module(name, __package__) for name in names.PROVIDERS.get(self._path, ()))

    def _find(self, name: str) -> Any:
        dotted = _join(self._path, name)
        if dotted == "compat.v1":
            return legacy_root()
        if dotted == "compat.v2":
            return tf.compat.v2
        if dotted in _ALIASES:
            return lookup(_ALIASES[dotted])
        if dotted in names.NOT_PROVIDED and dotted not in _NAMESPACES:
            return _MISSING
        # The names that contrib shares with tf.compat.v1 need no library to be loaded.
        if dotted in names.RENAMED and self._path.startswith("contrib"):
            return lookup(names.RENAMED[dotted])
        if dotted not in _NAMESPACES:
            for provider in self._providers():
                if (value := _provided(provider, name)) is not _MISSING:
                    return value
        if dotted in names.RENAMED:
            return signatures.adapted(dotted, lookup(names.RENAMED[dotted]))
        return self._find_in_tensorflow(name, dotted)

    def _find_in_tensorflow(self, name: str, dotted: str) -> Any:
        found = list(_members(self._modules, name))
        if not found:
            if dotted in _NAMESPACES:
                return Namespace(dotted, ())
            return _public(name) if self._is_internal() and not name.startswith("_") else _MISSING
        value = found[0]
        if isinstance(value, ModuleType):
            if name == "keras" or not (isinstance(value, LazyLoader) or value.__name__.startswith("tensorflow.")):
                return value
            return Namespace(dotted, tuple(found))
        if self._is_internal():
            # array_ops.concat is tf.concat, and had its old signature too.
            for home, public_name in (_V1, name), (_V1.nn, f"nn.{name}"):
                if value is getattr(home, name, _MISSING):
                    return signatures.adapted(public_name, value)
        return signatures.adapted(dotted, value)


def _provided(provider: ModuleType, name: str) -> Any:
    if provider.__name__.startswith(__package__):
        return getattr(provider, name) if name in provider.__all__ else _MISSING
    return _MISSING if name.startswith("__") else next(_members([provider], name), _MISSING)


def _members(modules: Iterable[ModuleType], name: str) -> Iterator[Any]:
    for module in modules:
        with contextlib.suppress(AttributeError):
            value = member(module, name)
            yield value
            if not isinstance(value, ModuleType):
                return


def _public(name: str) -> Any:
    return next(_members(map(lookup, _PUBLIC_HOMES), name), _MISSING)


@functools.cache
def legacy_root() -> Namespace:
    """tf.compat.v1, with the names of 0.x and contrib, and with TensorFlow 2's where 1.x has none."""
    return Namespace("", (_V1, tf))


def lookup(dotted: str) -> Any:
    """What a legacy script finds at `tf.<dotted>`."""
    return functools.reduce(member, filter(None, dotted.split(".")), legacy_root())


def root_for(used: set[str]) -> Namespace:
    """What `import tensorflow` means to a program that uses these names.

    One that spells every 1.x name through `compat.v1` ran on TensorFlow 2, where the bare names mean something else:
    the second argument of `tf.nn.dropout` is the rate, not the share that is kept.
    """
    through_compat = {name for name in used if name.startswith("compat.v1")}
    if through_compat and all(map(_is_in_tensorflow_2, used - through_compat)):
        return Namespace("", (tf, _V1))
    return legacy_root()


def _is_in_tensorflow_2(dotted: str) -> bool:
    module, _, name = dotted.partition(".")
    if not name or isinstance(getattr(tf, module, None), LazyLoader):
        return hasattr(tf, module)
    return hasattr(getattr(tf, module, None), name.partition(".")[0])
