"""One pass over a program, with given inputs."""

import ast
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial

from tfmigrate_sync.errors import Location
from tfmigrate_sync.source.command_line import Source
from tfmigrate_sync.source.flow import sinks, standard
from tfmigrate_sync.source.flow.access import invoke
from tfmigrate_sync.source.flow.expressions import Scope
from tfmigrate_sync.source.flow.inputs import Argv, Environment, Flags, Parser, getopt
from tfmigrate_sync.source.flow.journal import Journal
from tfmigrate_sync.source.flow.objects import Record
from tfmigrate_sync.source.flow.state import Exit, Jump, State, Stop
from tfmigrate_sync.source.flow.statements import Block
from tfmigrate_sync.source.flow.trace import Kind, Trace
from tfmigrate_sync.source.flow.values import NONE, Call, Native, Opaque, Value
from tfmigrate_sync.source.program import Program
from tfmigrate_sync.source.text import parse

Trees = Mapping[str, ast.Module]  # by the name of the module

_ALIASES = {"tensorflow.compat.v1": "tensorflow", "tensorflow.compat.v2": "tensorflow"}
_BUILTIN_PREFIXES = ("builtins.", "six.moves.", "past.builtins.")
_FLAG_MODULES = ("flags", "gflags")


class Interpreter:
    def __init__(self, program: Program, trees: Trees | None = None) -> None:
        self.program = program
        self.steps = 0  # of all passes
        self.trees = trees or {module.name: parse(module.text, module.path) for module in program.modules}

    def trace(
        self,
        settings: Mapping[Source, str],
        unknown: Collection[Source] | None = (),
        stop_at: Collection[Kind] = (),
        journal: Journal | None = None,
    ) -> Trace:
        """Follows the program with these inputs given, those in `unknown` open (None: all), and the rest unset."""
        world = _World(self.program, self.trees)
        state = State(Location(self.program.script), settings, unknown, world.lookup, stop_at, journal)
        try:
            with suppress(Stop, Jump), warnings.catch_warnings(action="ignore"):
                world.import_module(Call(state, [Value("__main__")]))
        except RecursionError:
            state.trace.exhausted = True
        self.steps += state.steps
        return state.trace


class _World:
    """What the program sees outside its own code."""

    def __init__(self, program: Program, trees: Trees) -> None:
        self._modules = {module.name: module for module in program.modules}
        self._trees = trees
        self._imported: dict[str, Record] = {}
        self._flags = Flags()
        environment = Environment()
        self._names = {
            "sys.argv": Value(Argv()),
            "os.environ": Value(environment),
            "os.getenv": Value(Native(environment.method_get)),
            **dict.fromkeys(["importlib.import_module", "__import__"], Value(Native(self.import_module))),
            "argparse.ArgumentParser": Value(Native(partial(Parser.create, False))),
            "optparse.OptionParser": Value(Native(partial(Parser.create, True))),
            **dict.fromkeys(["getopt.getopt", "getopt.gnu_getopt"], Value(Native(getopt))),
            "optparse.OptionGroup": Value(Native(lambda call: call.argument(0))),
        }

    def lookup(self, name: str) -> Value:
        if name not in self._names:
            self._names[name] = self._meaning(name)
        return self._names[name]

    def _meaning(self, name: str) -> Value:
        owner, _, last = name.rpartition(".")
        from_tensorflow = name.startswith(("tensorflow", "tf_slim")) and "(" not in name
        if name in _ALIASES or (name.startswith(_BUILTIN_PREFIXES) and last in standard.MODELS):
            return self.lookup(_ALIASES.get(name, last))
        if owner.rpartition(".")[2] in _FLAG_MODULES:
            if last == "FLAGS":
                return Value(self._flags)
            if last.startswith("DEFINE_"):
                return Value(Native(partial(self._flags.define, last.removeprefix("DEFINE_"))))
        if name.endswith(".app.run"):
            return Value(Native(self._run_app))
        model = standard.MODELS.get(name) or (sinks.METHODS.get(last) if owner else None)
        # A bare name may come from `import *`. Of the many things called `train`, only slim's runs a session.
        if (from_tensorflow or not owner) and (last != "train" or owner.endswith(".learning")):
            model = model or sinks.FUNCTIONS.get(last)
        return Value(Native(model) if model else Opaque(name if len(name) < 100 else "?"))

    def _run_app(self, call: Call) -> Value:
        main = call.argument(0, "main")
        if main.data is None:
            main = self._imported["__main__"].attribute(call.state, "main")
        arguments = Value(Argv())
        if (parser := call.argument(None, "flags_parser")).data is not None:
            arguments = invoke(parser, Call(call.state, [arguments]))
        invoke(main, Call(call.state, [arguments]))
        raise Exit

    def import_module(self, call: Call) -> Value:
        name = call.argument(0).data
        if not isinstance(name, str):
            return call.unknown_result()
        if name in self._imported:
            return Value(self._imported[name])
        if not any(known == name or known.startswith(f"{name}.") for known in self._modules):
            return self.lookup(name)
        parent, _, last = name.rpartition(".")
        package = self.import_module(call.with_args(Value(parent))) if parent else NONE
        if name not in self._imported:  # unless its package has just imported it
            self._imported[name] = record = Record({"__name__": Value(name)})
            if module := self._modules.get(name):
                record.attributes["__file__"] = Value(str(module.path))
                call.state.once(
                    partial(Block(call.state, Scope(module, None, record.attributes)).execute, self._trees[name].body)
                )
            if isinstance(package.data, Record):
                package.data.attributes[last] = Value(record)
        return Value(self._imported[name])
