"""IPython's additions to Python, such as `!ls` and `%env`, as plain Python and back. Every line keeps its place."""

import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress

# Follows the Python that stands in for a line, and precedes the line as it was typed.
_WAS = "  # in the notebook: "
# Each cell may import from __future__, but a script only at its start.
_SPECIAL = re.compile(r"([\w, ]+=\s*)?[!%]|\?|[\w.]+\?+$|(pip|conda) install |from __future__ import [\w, ]+(#|$)")


def as_python(lines: list[str]) -> list[str]:
    translated = list(lines)
    for first, last in _special_lines(lines):
        indent = indentation(lines[first])
        rest = [f"{indent}pass{_WAS}{line.strip()}" for line in lines[first + 1 : last + 1]]
        translated[first : last + 1] = [f"{indent}{_meaning(lines[first].strip())}{_WAS}{lines[first].strip()}", *rest]
    return translated


def hidden(line: str) -> str:
    """For the first line of a cell, such as `%%time`."""
    return f"pass{_WAS}{line}"


def typed(line: str) -> str:
    """What the author typed, if the line is a stand-in."""
    return line.partition(_WAS)[2]


def restored(line: str) -> str:
    """Undoes `as_python`, unless the Python has been edited since."""
    code, was, original = line.partition(_WAS)
    return indentation(line) + original if was and code.strip() in ("pass", _meaning(original)) else code


def indentation(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _meaning(line: str) -> str:
    if timed := re.fullmatch(r"([\w, ]+=\s*)?%time\s+([^#]*[^#\\])", line):
        return (timed[1] or "") + timed[2]
    if variable := re.fullmatch(r"%(?:set_)?env\s+(\w+)\s*[= ]\s*(.+)", line):
        return f"__import__('os').environ[{variable[1]!r}] = {variable[2]!r}"
    captured = re.match(r"([\w, ]+=\s*)[!%]", line)
    return f"{captured[1]}[]" if captured else "pass"


def _special_lines(lines: list[str]) -> list[tuple[int, int]]:
    """The first and last of each. A `%` that opens a line inside brackets or a string is Python's own."""
    found = []
    depth = ended = 0  # `ended` is the last line that ended a statement

    def plain_lines() -> Iterator[str]:
        last = -1
        for row, line in enumerate(lines):
            if row > last and ended == row and _SPECIAL.match(line.strip()):
                last = next((at for at in range(row, len(lines)) if not lines[at].endswith("\\")), row)
                found.append((row, last))
            yield "pass\n" if row <= last else f"{line.lstrip()}\n"

    with suppress(tokenize.TokenError, SyntaxError):  # the parser will say what is wrong
        for token in tokenize.generate_tokens(plain_lines().__next__):
            if token.type == tokenize.OP:
                depth += (token.string in "([{") - (token.string in ")]}")
            elif token.type in (tokenize.NEWLINE, tokenize.NL) and depth <= 0:
                ended = token.end[0]
    return found
