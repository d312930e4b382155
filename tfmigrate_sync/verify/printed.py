"""Finds numbers in what a program printed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from tfmigrate_sync.verify.messages import Call

NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d*)?(?:e[-+]?\d{1,2}(?!\d))?")
SCALES = 1, 100  # as it is, and in per cent


@dataclass(frozen=True)
class Figure:
    line: str
    wording: str  # the line without its numbers and blanks
    place: int  # among the line's numbers
    number: float
    unit: float  # of its last digit
    digits: int

    def shows(self, number: float, allowed: float = 0) -> bool:
        return abs(self.number - number) <= self.unit / 2 + allowed + 1e-7 * abs(number)


class Printout:
    def __init__(self, calls: Sequence[Call]) -> None:
        self._lines: defaultdict[str, list[list[Figure]]] = defaultdict(list)  # by their wording
        for line in (line for call in calls for line in call.printed):
            if figures := list(_figures(line)):
                self._lines[figures[0].wording].append(figures)

    def find(self, number: float, allowed: float) -> Iterator[tuple[Figure, int]]:
        """The figures that show it, each with its scale. A whole number is more likely to be a count."""
        figures = (each for lines in self._lines.values() for line in lines for each in line if each.unit < 1)
        return ((each, scale) for each in figures for scale in SCALES if each.shows(number * scale, allowed * scale))

    def lines_like(self, figure: Figure) -> list[list[Figure]]:
        return self._lines.get(figure.wording, [])


def _figures(line: str) -> Iterator[Figure]:
    wording = "".join(NUMBER.sub("\0", line.replace("\0", "")).split())
    for place, text in enumerate(NUMBER.findall(line)):
        _, digits, exponent = Decimal(text).as_tuple()
        yield Figure(line.strip(), wording, place, float(text), 10.0 ** int(exponent), len(digits))
