"""tf.flags: absl's flags, with the leniency of the argparse wrapper that they replaced in 1.5.

Flags are parsed when first read, unknown ones are ignored, and a script may reuse a name that absl has taken.
"""

import dis
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any

from absl import flags

from tfmigrate_compat.errors import BadInput

_OLD_KEYWORDS = {"flag_name": "name", "default_value": "default", "docstring": "help"}
_BOOLEAN_WORDS = ("true", "t", "1", "false", "f", "0")
_LIBRARIES = ("absl.", "tensorflow.", "tf_keras.", "keras.")

# A script's flags are absl's global ones, as in 1.15, except those that would clash there, such as log_dir.
_clashing = flags.FlagValues()


class _Parser:
    def __init__(self) -> None:
        self.argv: Sequence[str] | None = None
        self.parsed_names: set[str] = set()
        self.assigned: dict[str, Any] = {}

    def parse(self, argv: Sequence[str]) -> list[str]:
        """Set every flag from `argv`, and return what is left of it."""
        self.argv, self.parsed_names = argv, set(FLAGS)
        rest = _join_boolean_values(argv)
        for values in (_clashing, flags.FLAGS):
            for name in values:
                values[name].present = 0  # or a flag that takes many values would get each again
            try:
                rest = values(rest, known_only=True)
            except flags.Error as error:
                raise BadInput(f"the script's flags: {error}") from None
        return rest

    def catch_up(self, name: str | None = None) -> None:
        """Parse if nothing has been, or if `name` was defined since. What the script assigned is kept."""
        if self.argv is None and flags.FLAGS.is_parsed() and not _clashing:
            return  # absl.app.run did it
        if self.argv is None or (name in FLAGS and name not in self.parsed_names):
            self.parse(self.argv or sys.argv)
            for assigned, value in self.assigned.items():
                if assigned in FLAGS:
                    FLAGS[assigned].value = value


_parser = _Parser()


def _join_boolean_values(argv: Sequence[str]) -> list[str]:
    """argparse read `--sync False` as false, where absl sees true and a stray word."""
    joined: list[str] = []
    for word in argv:
        name = joined[-1][2:] if joined and joined[-1].startswith("--") else None
        if name is not None and name in FLAGS and FLAGS[name].boolean and word.lower() in _BOOLEAN_WORDS:
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _holder(name: str) -> flags.FlagValues:
    return _clashing if name in _clashing else flags.FLAGS


def _is_a_librarys(name: str) -> bool:
    return (flags.FLAGS.find_module_defining_flag(name) or "").startswith(_LIBRARIES)


def _asks_for_value(code: CodeType, lines: range) -> bool:
    """Whether the code reads an attribute `.value` on those lines."""
    return any(
        _asks_for_value(step.argval, lines)
        if isinstance(step.argval, CodeType)
        else step.opname == "LOAD_ATTR" and step.argval == "value" and step.positions and step.positions.lineno in lines
        for step in dis.get_instructions(code)
    )


class _Flags:
    """tf.flags.FLAGS."""

    def __getattr__(self, name: str) -> Any:
        _parser.catch_up(name)
        if name == "__flags":
            # It held values until 1.4, and absl's Flag objects after. Code written for those asks for `.value`.
            caller = sys._getframe(1)
            if _asks_for_value(caller.f_code, range(caller.f_lineno, caller.f_lineno + 3)):
                return {name: self[name] for name in self}
            return vars(self)["__flags"]
        if name in self:
            return self[name].value
        return _parser.assigned[name] if name in _parser.assigned else getattr(flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        _parser.assigned[name] = value  # 0.x also took names that were never defined
        if name in self:
            setattr(_holder(name), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_holder(name), name)

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        _parser.catch_up()
        own = {name: getattr(self, name) for name in self if name in _clashing or not _is_a_librarys(name)}
        return {"__flags": _parser.assigned | own, "__parsed": True}

    def __contains__(self, name: Any) -> bool:
        return name in _clashing or name in flags.FLAGS

    def __getitem__(self, name: str) -> flags.Flag:
        return _holder(name)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*flags.FLAGS, *_clashing]))

    def __dir__(self) -> list[str]:
        return sorted(self)

    def __str__(self) -> str:
        return str(flags.FLAGS)

    def __call__(self, argv: Sequence[str], known_only: bool = True) -> list[str]:
        return _parser.parse(argv)

    def _parse_flags(self, args: Sequence[str] | None = None) -> list[str]:
        return self(sys.argv if args is None else [sys.argv[0], *args])[1:]

    def flag_values_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self}


FLAGS = _Flags()


def _lenient(define: Callable[..., Any]) -> Callable[..., Any]:
    def define_flag(name: str, default: Any, help: str | None, *args: Any, **kwargs: Any) -> Any:
        kwargs.setdefault("flag_values", _clashing if _is_a_librarys(name) else flags.FLAGS)
        try:
            return define(name, default, help, *args, **kwargs)
        except flags.IllegalFlagValueError:
            # argparse did not check defaults, so DEFINE_integer("steps", 1e4, ...) gave a float.
            holder = define(name, None, help, *args, **kwargs)
            FLAGS[name].default = FLAGS[name].value = default
            return holder

    @functools.wraps(define)
    def with_old_keywords(*args: Any, **kwargs: Any) -> Any:
        return define_flag(*args, **{_OLD_KEYWORDS.get(keyword, keyword): value for keyword, value in kwargs.items()})

    return with_old_keywords


DEFINE_string = _lenient(flags.DEFINE_string)
DEFINE_integer = _lenient(flags.DEFINE_integer)
DEFINE_float = _lenient(flags.DEFINE_float)
DEFINE_bool = DEFINE_boolean = _lenient(flags.DEFINE_boolean)

__all__ = ["FLAGS", "DEFINE_bool", "DEFINE_boolean", "DEFINE_float", "DEFINE_integer", "DEFINE_string"]

flags.disclaim_key_flags()  # so that --help credits each flag to the script
