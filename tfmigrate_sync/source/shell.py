"""Which Python scripts a few lines of shell start."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile, takewhile

_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_PYTHON = re.compile(r"(.*/)?python[\d.]*|\{sys\.executable\}")
_COMPUTED = re.compile(r"[$`]|\{[\w.\[\]]+\}")
# A number that stands before `>` is a file descriptor, and no argument.
_DESCRIPTOR = re.compile(r"(?<=\s)[12](?=>)")


@dataclass(frozen=True)
class Command:
    script: str
    arguments: tuple[str, ...]
    environment: dict[str, str]  # what the shell adds
    in_background: bool
    is_literal: bool  # it starts one process, and no variable or loop has a say in it


def commands_in(lines: list[str]) -> Iterator[tuple[int, int, Command]]:
    """Each with the index of its first and its last line."""
    exported: dict[str, str] = {}
    branches = any(re.search(r"(^|;)\s*(for|while|until|if|case|cd|source)\s", line) for line in lines)
    first = 0
    for last, line in enumerate(lines):
        if line.endswith("\\"):
            continue
        for words, ending in _simple_commands(" ".join(each.removesuffix("\\") for each in lines[first : last + 1])):
            settings = {found[1]: found[2] for word in words if (found := _ASSIGNMENT.fullmatch(word))}
            if words[:1] == ["export"]:
                exported |= settings
            started = list(dropwhile(lambda word: not _PYTHON.fullmatch(word), words))
            script, *arguments = list(dropwhile(lambda word: word.startswith("-"), started[1:])) or [""]
            if script.endswith(".py"):
                environment = exported | settings
                is_computed = any(map(_COMPUTED.search, [script, *arguments, environment.get("TF_CONFIG", "")]))
                is_literal = not (branches or is_computed or {"mpirun", "srun", "ssh", "xargs"} & set(words))
                yield first, last, Command(script, tuple(arguments), environment, ending == "&", is_literal)
        first = last + 1


def _simple_commands(line: str) -> Iterator[tuple[list[str], str]]:
    """The words of each pipeline up to its first redirection, and what ends the pipeline."""
    lexer = shlex.shlex(_DESCRIPTOR.sub("", line), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    try:
        tokens = [*lexer, ";"]
    except ValueError:  # an open quote, which the shell would not run either
        return
    for token in tokens:
        if token in (";", "&", "&&", "||"):
            yield list(takewhile(lambda word: not re.fullmatch(r"[<>|&]+", word), words)), token
            words = []
        else:
            words.append(token)
