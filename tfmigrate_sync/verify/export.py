"""A verdict as JSON, and as one self-contained web page."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from tfmigrate_sync.source.program import load_program
from tfmigrate_sync.verify import wording
from tfmigrate_sync.verify.verdict import Verdict

WIDTH, HEIGHT = 640, 160  # of a chart's plotting area
SMALLEST_ERROR, LARGEST_ERROR = 1e-3, 1e5  # the ends of the error chart, in tolerances


@dataclass(frozen=True)
class Chart:
    lines: dict[str, list[tuple[float, float]]]  # by label, in pixels
    levels: list[tuple[float, str]]  # the height and the label of each grid line
    last_step: int


def as_json(verdict: Verdict) -> str:
    coverage = asdict(verdict.coverage) | {
        "never_ran": {str(path): spans for path, spans in verdict.coverage.never_ran.items()},
        "helper_files": sorted(map(str, verdict.coverage.helper_files)),
    }
    del (
        coverage["interchangeable"],
        coverage["errors"],
        coverage["curves"],
        coverage["result_name"],
        coverage["result_curves"],
    )
    difference = verdict.difference and {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in asdict(verdict.difference).items()
    }
    fields = {
        "verdict": verdict.word,
        "original": str(verdict.original),
        "converted": str(verdict.converted),
        "reason": verdict.reason,
        "difference": difference,
        "coverage": coverage,
    }
    return json.dumps(fields, indent=2, default=sorted, allow_nan=False)


def as_html(verdict: Verdict) -> str:
    coverage = verdict.coverage
    templates = Environment(loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined)
    worst = {name: max(errors.values()) for name, errors in coverage.errors.items()}
    return templates.get_template("report.html.jinja").render(
        verdict=verdict,
        headline=wording.headline(verdict),
        particulars=wording.particulars(verdict),
        width=WIDTH,
        height=HEIGHT,
        updates=_linear_chart(coverage.curves),
        results=_linear_chart(coverage.result_curves),
        errors=_chart(
            {name: {step: _height_of(e) for step, e in errors.items()} for name, errors in coverage.errors.items()},
            [(_height_of(level), label) for level, label in ((0, "≤ 0.001"), (1, "tolerance"), (1e3, "1,000"))],
        ),
        worst=dict(sorted(worst.items(), key=lambda pair: -pair[1])),
        sources=[_listings(script, verdict) for script in (verdict.original, verdict.converted)],
    )


def _linear_chart(curves: dict[str, dict[int, float]]) -> Chart:
    numbers = [0, *(number for curve in curves.values() for number in curve.values())]
    low, span = min(numbers), max(numbers) - min(numbers) or 1
    return _chart(
        {side: {step: (number - low) / span for step, number in curve.items()} for side, curve in curves.items()},
        [(share, f"{low + share * span:.3g}") for share in (0, 0.5, 1)],
    )


def _chart(shares: dict[str, dict[int, float]], levels: list[tuple[float, str]]) -> Chart:
    """Both arguments give heights as shares of the chart's."""
    last = max((step for line in shares.values() for step in line), default=1)
    lines = {
        label: [(round(WIDTH * step / last, 1), round(HEIGHT * (1 - share), 1)) for step, share in sorted(line.items())]
        for label, line in shares.items()
    }
    return Chart(lines, [(HEIGHT * (1 - share), label) for share, label in levels], last)


def _height_of(error: float) -> float:
    bounded = min(max(error, SMALLEST_ERROR), LARGEST_ERROR)
    return math.log(bounded / SMALLEST_ERROR) / math.log(LARGEST_ERROR / SMALLEST_ERROR)


def _listings(script: Path, verdict: Verdict) -> dict[Path, list[tuple[str, bool]]]:
    """Each module's lines, and whether each never ran."""
    listings = {}
    for module in load_program(script).modules:
        spans = verdict.coverage.never_ran.get(module.path, [])
        idle = {number for first, last in spans for number in range(first, last + 1)}
        listings[module.path] = [(line, n in idle) for n, line in enumerate(module.text.rstrip().split("\n"), 1)]
    return listings
