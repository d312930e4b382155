"""Breaks the lines that conversion has made too long. Those that the author wrote stay as they are."""

import re

from tfmigrate_sync.convert.text import STRING_BREAK, Text

WIDTH = 120


def wrapped(converted: str, original: str, step: str) -> str:
    """`step` is one level of the author's indentation."""
    authors = {line.strip() for line in original.split("\n")}
    if all(len(line) <= WIDTH or line.strip() in authors for line in converted.split("\n")):
        return converted
    text, lines, start = Text(converted), [], 0
    for line in text.source.split("\n"):
        is_ours = line.strip() not in authors and STRING_BREAK not in line
        lines += _broken(line, text.code[start : start + len(line)], step) if is_ours else [line]
        start += len(line) + 1
    return "\n".join(lines).replace(STRING_BREAK, "\n")


def _broken(line: str, code: str, step: str) -> list[str]:
    """`code` is the line with its strings and comments blanked."""
    if len(code.rstrip("# ")) <= WIDTH or not (cuts := _widest_list(code)):
        return [line]
    indent = line[: len(line) - len(line.lstrip())]
    deeper, first, last = indent + step, cuts[0] + 1, cuts[-1]
    fits = len(deeper) + last - first <= WIDTH
    ends = [last] if fits else [*(comma + 1 for comma in cuts[1:-1]), last]
    pieces = [(line[a:b].strip(), code[a:b].strip()) for a, b in zip([first, *ends], ends, strict=False)]
    inner = [each for piece, mask in pieces if piece for each in _broken(deeper + piece, deeper + mask, step)]
    return [line[:first], *inner, indent + line[last:]]


def _widest_list(code: str) -> list[int]:
    """Of the brackets that open and close on a line, the widest pair with the commas between its items."""
    pending: list[list[int]] = []
    closed: list[list[int]] = []
    for found in re.finditer(r"[(\[{,)\]}]|\b(lambda|for)\b[^:()\[\]{}]*?(:|\bin\b)", code):
        if found[0] in "([{":
            pending.append([found.start()])
        elif pending and found[0] == ",":
            pending[-1].append(found.start())
        elif pending and found[0] in ")]}":
            closed.append([*pending.pop(), found.start()])
    return max((cuts for cuts in closed if len(cuts) > 2), key=lambda cuts: cuts[-1] - cuts[0], default=[])
