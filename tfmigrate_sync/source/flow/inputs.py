"""Flags, argparse and optparse, `sys.argv` and the environment."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from tfmigrate_sync.source.command_line import Arity, Source
from tfmigrate_sync.source.flow.access import invoke
from tfmigrate_sync.source.flow.objects import Record
from tfmigrate_sync.source.flow.operations import compute, item
from tfmigrate_sync.source.flow.state import Exit, State
from tfmigrate_sync.source.flow.values import (
    NONE,
    UNKNOWN,
    Call,
    Native,
    Opaque,
    Thing,
    Value,
    merge,
    plain_or_none,
    unknown,
    wrap,
)

_FLAG_PARSERS: dict[str, Callable[[str], object]] = {
    "integer": int,
    "float": float,
    "boolean": lambda text: text.lower() in ("true", "t", "1"),
    "list": lambda text: [part.strip() for part in text.split(",") if text],
    "spaceseplist": str.split,
    "multi_string": str.split,
}


def _read(state: State, source: Source, inherited: str | None = None) -> Value:
    """The input's text, None if it is not given, or unknown."""
    is_open = state.unknown_inputs is None or source in state.unknown_inputs
    text = Value(UNKNOWN.data if is_open else state.settings.get(source, inherited), frozenset([source]))
    state.trace.inputs[source] = text
    return text


class Flags(Record):
    """The one FLAGS object of tf.flags, absl and gflags."""

    def define(self, kind: str, call: Call) -> Value:
        kind = "boolean" if kind == "bool" else kind
        name, default = call.argument(0, "name", "flag_name").data, call.argument(1, "default", "default_value")
        if not isinstance(name, str):
            return UNKNOWN
        arities: dict[str, Arity] = {"boolean": "boolean", "multi_string": "repeated"}
        source = Source("flag", name, (f"--{name}",), arities.get(kind, "one"), kind == "integer", call.state.at)
        text = _read(call.state, source)
        value = default.depending_on(text.sources) if text.data is None else text
        if isinstance(value.data, str) and kind in _FLAG_PARSERS:
            value = compute(call.state, _FLAG_PARSERS[kind], value)
        self.attributes[name] = call.state.trace.inputs[source] = value
        return Value(Record({"value": value}))

    def attribute(self, state: State, name: str) -> Value:
        return Value(Native(lambda _: Value(self.attributes))) if name == "flag_values_dict" else self._flag(name)

    def _flag(self, name: str) -> Value:
        return self.attributes.get(name) or self.attributes.get(name.replace("_", "-"), UNKNOWN)

    def item(self, state: State, key: Value) -> Value:
        return Value(Record({"value": self._flag(str(key.data))}))

    def call(self, call: Call) -> Value:
        return call.argument(0)


@dataclass
class _Option:
    source: Source
    text: Value
    value: Value  # what the option stores when it is given
    default: Value | None


@dataclass(eq=False)
class Parser(Thing):
    """An ArgumentParser or an OptionParser."""

    is_optparse: bool = False
    options: list[_Option] = field(default_factory=list)
    defaults: dict[str, Value] = field(default_factory=dict)
    commands: dict[str, "Parser"] = field(default_factory=dict)
    chosen: Value = NONE  # of `commands`
    name: str = ""  # if this is the parser of a command

    @classmethod
    def create(cls, is_optparse: bool, call: Call) -> Value:
        parents = call.argument(None, "parents").data
        inherited = [each.data for each in parents if isinstance(each.data, Parser)] if type(parents) is list else []
        return Value(cls(is_optparse, [option for parent in inherited for option in parent.options]))

    def method_add_argument(self, call: Call) -> Value:
        names = [name for name in plain_or_none(Value(call.args)) or [] if isinstance(name, str)]
        if not names:
            return UNKNOWN
        state, setting = call.state, partial(call.argument, None)
        spellings = tuple(sorted((n for n in names if n.startswith("-")), key=lambda n: not n.startswith("--")))
        name = spellings[0].lstrip("-").replace("-", "_") if spellings else names[0]
        name = str(plain_or_none(setting("dest")) or name)
        action, convert = str(setting("action").data), setting("type", default="str")
        if isinstance(convert.data, str):
            convert = state.library("str" if convert.data in ("string", "choice") else convert.data)
        stored = {"store_true": Value(True), "store_false": Value(False), "store_const": setting("const")}.get(action)
        arity: Arity = "switch" if stored else "repeated" if action == "append" else "one"
        if setting("nargs").data not in (None, "?"):
            arity = "many"
        numeric = convert.data is state.library("int").data
        source = Source("flag" if spellings else "positional", name, spellings, arity, numeric, state.at, self.name)

        text = _read(state, source)
        state.mention(text, setting("choices").data if isinstance(setting("choices").data, list | tuple) else [])
        default = call.keywords.get("default")
        if default and isinstance(default.data, str) and not stored:
            default = invoke(convert, Call(state, [default]))
        elif not default and action in ("store_true", "store_false"):
            default = Value(action == "store_false")
        value = stored or text
        if isinstance(text.data, str) and not stored:
            words = [text.data] if arity == "one" else text.data.split()
            converted = [invoke(convert, Call(state, [Value(word)])) for word in words]
            value = converted[0] if arity == "one" else Value(converted)
        self.options.append(_Option(source, text, value, default))
        return UNKNOWN

    method_add_option = method_add_argument

    def method_add_argument_group(self, call: Call) -> Value:
        return Value(self)

    method_add_mutually_exclusive_group = method_add_option_group = method_add_argument_group

    def method_add_subparsers(self, call: Call) -> Value:
        name = str(plain_or_none(call.argument(None, "dest")) or "command")
        self.method_add_argument(Call(call.state, [Value(name)]))
        self.chosen = self.options[-1].text
        return Value(self)

    def method_add_parser(self, call: Call) -> Value:
        call.state.mention(self.chosen, call.args[:1])
        parser = Parser.create(False, call)
        parser.data.name = str(call.argument(0).data)
        self.commands[parser.data.name] = parser.data
        return parser

    def method_set_defaults(self, call: Call) -> Value:
        self.defaults |= call.keywords
        return NONE

    def method_error(self, call: Call) -> Value:
        raise Exit

    def method_parse_args(self, call: Call) -> Value:
        given = call.argument(None if self.is_optparse else 1, "namespace").data
        namespace = given if isinstance(given, Record) else Record()
        if call.argument(0, "args").data in ([], ""):  # as in a notebook, where the command line is not the script's
            self.options = [replace(option, text=NONE) for option in self.options]
        for name, value in self._parsed(call.state).items():
            namespace.set_attribute(call.state, name, value)
        return wrap((namespace, Argv(1))) if self.is_optparse else Value(namespace)

    def method_parse_known_args(self, call: Call) -> Value:
        return wrap((self.method_parse_args(call), Argv(1)))

    def _parsed(self, state: State) -> dict[str, Value]:
        values = {option.source.name: NONE for option in self.options}
        values |= {option.source.name: option.default for option in reversed(self.options) if option.default}
        values |= self.defaults
        for option in self.options:
            name = option.source.name
            if not option.text.known:
                values[name] = unknown(option.text, values[name])
            else:
                chosen = values[name] if option.text.data is None else option.value
                values[name] = chosen.depending_on(option.text.sources | values[name].sources)
        state.trace.inputs |= {option.source: values[option.source.name] for option in self.options}
        commands = [p._parsed(state) for name, p in self.commands.items() if self.chosen.data in (name, UNKNOWN.data)]
        for name in {name for command in commands for name in command}:
            values[name] = merge([command[name] for command in commands if name in command], self.chosen.sources)
        return values


def getopt(call: Call) -> Value:
    """Gives the options that take a value. One that takes none, such as -h, is as good as never given."""
    short, long = plain_or_none(call.argument(1, "shortopts")), plain_or_none(call.argument(2, "longopts"))
    spellings = [f"-{letter}" for letter in re.findall(r"(\w):", str(short))]
    spellings += [f"--{name}" for name in re.findall(r"([\w-]+)=", str(long))]
    sources = [Source("flag", each.lstrip("-"), (each,), defined_at=call.state.at) for each in spellings]
    texts = {str(source): _read(call.state, source) for source in sources}
    return wrap(([(spelling, text) for spelling, text in texts.items() if text.data is not None], Argv(1)))


@dataclass(frozen=True)
class Argv(Thing):
    """`sys.argv[start:]`."""

    start: int = 0

    def item(self, state: State, key: Value) -> Value:
        if isinstance(key.data, slice) and (key.data.start or 0) >= 0:
            return Value(Argv(self.start + (key.data.start or 0)))
        if not isinstance(key.data, int) or self.start == key.data == 0:
            return unknown(key)
        position = key.data if key.data < 0 else self.start + key.data
        text = _read(state, Source("argv", str(position), defined_at=state.at))
        return state.fail("IndexError", text) if text.data is None else text

    def contents(self, state: State) -> Value:
        """The words that are no flags."""
        given = [int(source.name) for source in state.settings if source.channel == "argv"]
        if min(given, default=0) <= 0 or any(source.channel == "argv" for source in state.unknown_inputs or ()):
            return UNKNOWN
        words = range(max(given) + 1 - self.start)
        return Value([self.item(state, Value(position)) for position in words])


@dataclass(eq=False)
class Environment(Thing):
    written: dict[str, Value] = field(default_factory=dict)

    def _variable(self, state: State, key: Value) -> Value:
        if not isinstance(key.data, str):
            return unknown(key)
        if key.data in self.written:
            return self.written[key.data]
        # The launcher decides TF_CONFIG, whatever the user's shell holds.
        inherited = None if key.data == "TF_CONFIG" else os.environ.get(key.data)
        return _read(state, Source("environment", key.data, defined_at=state.at), inherited)

    def item(self, state: State, key: Value) -> Value:
        text = self._variable(state, key)
        return state.fail("KeyError", text) if text.data is None else text

    def contains(self, state: State, key: Value) -> Value:
        text = self._variable(state, key)
        return Value(text.data is not None, text.sources) if text.known else text

    def set_item(self, state: State, key: Value, value: Value) -> None:
        if isinstance(key.data, str):
            state.store(self.written, key.data, value)
        if key.data == "TF_CONFIG":
            config = invoke(state.library("json.loads"), Call(state, [value]))
            parts = config.data if isinstance(config.data, dict) else {}
            task = parts.get("task", unknown(config)).depending_on(config.sources)
            job, index = (item(state, task, Value(name)) for name in ("type", "index"))
            state.see("config", cluster=parts.get("cluster", config).depending_on(config.sources), job=job, index=index)

    def method_get(self, call: Call) -> Value:
        text, default = self._variable(call.state, call.argument(0, "key")), call.argument(1, "default")
        if text.data is None:
            return default.depending_on(text.sources)
        return text if text.known else Value(Opaque(), unknown(text, default).sources)

    def method_setdefault(self, call: Call) -> Value:
        if self._variable(call.state, call.argument(0)).data is None:
            self.set_item(call.state, call.argument(0), call.argument(1))
        return self.method_get(call)

    def method_update(self, call: Call) -> Value:
        given = call.argument(0).data
        for name, value in ((given if isinstance(given, dict) else {}) | call.keywords).items():
            self.set_item(call.state, wrap(name), value)
        return NONE

    def method_copy(self, call: Call) -> Value:
        return Value(Environment(dict(self.written)))
