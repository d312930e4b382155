"""Finds numbers in what a program printed."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from tfmigrate_sync.verify.messages import Call

NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d*)?(?:e[-+]?\d{1,2}(?!\d))?")
Form = Callable[[float], float]
PLAIN: tuple[Form, ...] = (lambda x: x), (lambda x: 100 * x)
# An error rate, a root mean square and a perplexity.
DERIVED: tuple[Form, ...] = (
    lambda x: 1 - x,
    lambda x: 100 - 100 * x,
    lambda x: math.sqrt(abs(x)),
    lambda x: math.exp(min(x, 700)),
)
FEWEST_DERIVED = 3  # digits


@dataclass(frozen=True)
class Figure:
    line: str
    wording: str  # the letters of the line, and where its numbers stand
    place: int  # among the line's numbers
    number: float
    unit: float  # of its last digit
    digits: int

    def shows(self, number: float, form: Form, allowed: float = 0) -> bool:
        shown = form(number)
        return abs(self.number - shown) <= self.unit / 2 + abs(form(number + allowed) - shown) + 1e-6 * abs(shown)


class Printout:
    def __init__(self, calls: Sequence[Call]) -> None:
        self._lines: defaultdict[str, list[list[Figure]]] = defaultdict(list)  # by their wording
        for line in (line for call in calls for line in call.printed):
            if figures := list(_figures(line)):
                self._lines[figures[0].wording].append(figures)

    def __iter__(self) -> Iterator[Figure]:
        """The figures with a fraction. A whole number is more likely to be a count."""
        return (each for lines in self._lines.values() for line in lines for each in line if each.unit < 1)

    def find(self, number: float, allowed: float = 0) -> Iterator[tuple[Figure, Form]]:
        for figure in self:
            forms = PLAIN + DERIVED * (figure.digits >= FEWEST_DERIVED)
            yield from ((figure, form) for form in forms if figure.shows(number, form, allowed))

    def lines_like(self, figure: Figure) -> list[list[Figure]]:
        return self._lines.get(figure.wording, [])


def _figures(line: str) -> Iterator[Figure]:
    wording = "#".join(re.sub(r"[\W_]", "", words).lower() for words in NUMBER.split(line))
    for place, text in enumerate(NUMBER.findall(line)):
        _, digits, exponent = Decimal(text).as_tuple()
        yield Figure(line.strip(), wording, place, float(text), 10.0 ** int(exponent), len(digits))


def counts(line: str) -> list[float]:
    """Its whole numbers, such as the step."""
    return [figure.number for figure in _figures(line) if figure.unit >= 1]
