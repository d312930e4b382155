"""The builtins, and the parts of the standard library with which scripts work out their cluster."""

import ast
import json
import math
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.flow.access import attribute, invoke
from tfmigrate_sync.source.flow.expressions import dict_from_pairs
from tfmigrate_sync.source.flow.objects import Class, ContextManager, Descriptor, NamedTuple, Record
from tfmigrate_sync.source.flow.operations import compute, contents
from tfmigrate_sync.source.flow.state import Exit, State
from tfmigrate_sync.source.flow.values import (
    MAX_LENGTH,
    NONE,
    UNKNOWN,
    Call,
    Native,
    Thing,
    Value,
    items_of,
    plain_or_none,
    unknown,
    wrap,
)
from tfmigrate_sync.source.text import read_text

Model = Callable[[Call], Value]

_PURE: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (abs, all, any, bool, divmod, float, int, max, min, range, repr, sorted, str, sum)},
    **{f"os.path.{f.__name__}": f for f in (os.path.abspath, os.path.basename, os.path.dirname, os.path.join)},
    **{f"os.path.{f.__name__}": f for f in (os.path.exists, os.path.expanduser, os.path.isfile, os.path.realpath)},
    **{"xrange": range, "math.ceil": math.ceil, "math.floor": math.floor, "os.getcwd": os.getcwd},
    **{"re.split": re.split, "re.findall": re.findall, "re.sub": re.sub},
    **{"eval": ast.literal_eval, "ast.literal_eval": ast.literal_eval},
}
_TYPES = {kind.__name__: kind for kind in (bool, dict, float, int, list, str, tuple)}


@dataclass(frozen=True)
class _Json(Thing):
    """JSON text, kept as the value that it was made from so that each part keeps its own sources."""

    value: Value


@dataclass(frozen=True)
class _File(Thing):
    text: str

    def contents(self, state: State) -> Value:
        return wrap(self.text.splitlines(keepends=True))

    def method_read(self, call: Call) -> Value:
        return wrap(self.text)

    def method_readlines(self, call: Call) -> Value:
        return self.contents(call.state)


def _open(call: Call) -> Value:
    """Hosts may be listed in a file. Only a small text file that is opened for reading is looked at."""
    name, mode = call.argument(0, "file"), call.argument(1, "mode", default="r")
    if not isinstance(name.data, str) or mode.data not in ("r", "rt", "rb", "rU"):
        return call.unknown_result()
    with suppress(OSError, Refusal, ValueError):
        if os.path.getsize(name.data) < MAX_LENGTH:
            return Value(_File(read_text(Path(name.data))), name.sources)
    return call.unknown_result()


def _json_loads(call: Call) -> Value:
    text = call.argument(0)
    if isinstance(text.data, _Json):
        return text.data.value.depending_on(text.sources)
    return compute(call.state, json.loads, Value(text.data.text, text.sources) if type(text.data) is _File else text)


def _over_items(function: Callable[..., Any], call: Call) -> Value:
    """For functions that only rearrange the items of their arguments, which may then be unknown."""
    wholes = [contents(call.state, argument) for argument in call.args]
    lists = [whole.data if isinstance(whole.data, int) else items_of(whole) for whole in wholes]
    if None in lists or call.keywords:
        return unknown(*wholes)
    try:
        result = wrap(function(*lists))
    except TypeError:
        return unknown(*wholes)
    return Value(result.data, frozenset().union(*(whole.sources for whole in wholes)), wholes[0].at if wholes else None)


def _map(call: Call) -> Value:
    rows = items_of(_over_items(_REARRANGERS["zip"], call.with_args(*call.args[1:])))
    if rows is None:
        return call.unknown_result()
    return Value([invoke(call.argument(0), Call(call.state, list(row.data))) for row in rows])


def _filter(call: Call) -> Value:
    test, items = call.argument(0), items_of(contents(call.state, call.argument(1)))
    verdicts = plain_or_none(Value(items or []) if test.data is None else _map(call))
    if items is None or verdicts is None:
        return call.unknown_result()
    return Value([each for each, keep in zip(items, verdicts, strict=True) if keep])


def _dict(call: Call) -> Value:
    given = call.argument(0, default=[])
    made = Value(dict(given.data), given.sources) if isinstance(given.data, dict) else dict_from_pairs(given)
    return Value(made.data | call.keywords, made.sources) if made.known else call.unknown_result()


def _getattr(call: Call) -> Value:
    name = call.argument(1).data
    return attribute(call.state, call.argument(0), name) if isinstance(name, str) else call.unknown_result()


def _setattr(call: Call) -> Value:
    owner, name = call.argument(0).data, call.argument(1).data
    if isinstance(owner, Thing) and isinstance(name, str):
        owner.set_attribute(call.state, name, call.argument(2))
    return NONE


def _isinstance(call: Call) -> Value:
    value, kinds = call.argument(0), call.argument(1)
    known = {call.state.library(name).data: kind for name, kind in _TYPES.items()}
    asked = [each.data for each in (kinds.data if isinstance(kinds.data, tuple) else [kinds])]
    if isinstance(value.data, Thing) or not all(isinstance(each, Native) and each in known for each in asked):
        return call.unknown_result()
    return Value(isinstance(value.data, tuple(known[each] for each in asked)), value.sources)


def namespace(call: Call) -> Value:
    return Value(Record(dict(call.keywords)))


def _type(call: Call) -> Value:
    """`type(name, bases, attributes)` is a common way to read a dict's items as attributes."""
    attributes = call.argument(2)
    if isinstance(attributes.data, dict):
        return Value(Class(dict(attributes.data)), attributes.sources)
    return call.unknown_result()


def _namedtuple(call: Call) -> Value:
    fields = plain_or_none(call.argument(1, "field_names"))
    names = fields.replace(",", " ").split() if isinstance(fields, str) else fields

    def create(made: Call) -> Value:
        return Value(NamedTuple({name: made.argument(position, name) for position, name in enumerate(names)}))

    return Value(Native(create)) if isinstance(names, list | tuple) else UNKNOWN


def _partial(call: Call) -> Value:
    def finish(rest: Call) -> Value:
        return invoke(call.argument(0), Call(rest.state, call.args[1:] + rest.args, call.keywords | rest.keywords))

    return Value(Native(finish))


def _match(function: Callable[..., re.Match[str] | None], call: Call) -> Value:
    def groups(*arguments: Any) -> list[str | None] | None:
        found = function(*arguments)
        return [found[0], *found.groups()] if found else None

    found = compute(call.state, groups, *call.args)
    if not (items := items_of(found)):
        return found
    items = [each.depending_on(found.sources) for each in items]

    def group(asked: Call) -> Value:
        number = asked.argument(0, default=0).data
        return items[number] if number in range(len(items)) else asked.unknown_result()

    methods = {"group": Value(Native(group)), "groups": Value(Native(lambda _: Value(tuple(items[1:]))))}
    return Value(Record(methods), found.sources)


def _thread(call: Call) -> Value:
    """A thread or process runs when it is started. If it never ends, the rest of the program still goes on."""
    arguments, keywords = items_of(call.argument(None, "args")) or [], call.argument(None, "kwargs").data
    work = Call(call.state, arguments, keywords if isinstance(keywords, dict) else {})

    def start(_: Call) -> Value:
        return call.state.either(frozenset(), [partial(invoke, call.argument(1, "target"), work), lambda: None])

    return Value(Record({"start": Value(Native(start))}))


def _decorator(make: Callable[[Thing], Thing], call: Call) -> Value:
    function = call.argument(0).data
    return Value(make(function)) if isinstance(function, Thing) else UNKNOWN


def end_process(call: Call) -> Value:
    raise Exit


def _computed(function: Callable[..., Any], call: Call) -> Value:
    # A range stays opaque to `sum` and its kin when it is long, because `items_of` refuses to list it.
    if any(isinstance(each.data, range) and items_of(each) is None for each in call.args):
        return call.unknown_result()
    return compute(call.state, function, *call.args, **call.keywords)


_REARRANGERS: dict[str, Callable[..., Any]] = {
    "len": len,
    "list": list,
    "set": list,
    "tuple": tuple,
    "reversed": lambda items: items[::-1],
    "enumerate": lambda items, start=0: list(enumerate(items, start)),
    "zip": lambda *lists: list(zip(*lists, strict=False)),
}

MODELS: dict[str, Model] = {
    **{name: partial(_computed, function) for name, function in _PURE.items()},
    **{name: partial(_over_items, function) for name, function in _REARRANGERS.items()},
    **{name: partial(_decorator, partial(Descriptor, name)) for name in ("classmethod", "property", "staticmethod")},
    **dict.fromkeys(["exit", "quit", "sys.exit", "os._exit", "signal.pause"], end_process),
    **dict.fromkeys(["open", "io.open", "codecs.open"], _open),
    **dict.fromkeys(["dict", "collections.OrderedDict"], _dict),
    **dict.fromkeys(["json.load", "json.loads"], _json_loads),
    **dict.fromkeys(["threading.Thread", "multiprocessing.Process"], _thread),
    **dict.fromkeys(["argparse.Namespace", "types.SimpleNamespace"], namespace),
    **dict.fromkeys(["copy.copy", "copy.deepcopy"], lambda call: call.argument(0)),
    **{"map": _map, "filter": _filter, "getattr": _getattr, "setattr": _setattr, "isinstance": _isinstance},
    **{"collections.namedtuple": _namedtuple, "functools.partial": _partial},
    "contextlib.contextmanager": partial(_decorator, ContextManager),
    **{f"re.{function.__name__}": partial(_match, function) for function in (re.match, re.search, re.fullmatch)},
    "type": _type,
    "json.dumps": lambda call: Value(_Json(call.argument(0))),
    "vars": lambda call: attribute(call.state, call.argument(0), "__dict__"),
}
