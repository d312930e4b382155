"""A verdict in words, for the terminal and the HTML report alike."""

from tfmigrate_sync.errors import Location
from tfmigrate_sync.verify.verdict import Coverage, Difference, Verdict

MOST_NAMED = 5
ORDERS = {
    "asynchronous": "Training is asynchronous. In both programs the workers took turns, one step at a time.",
    "backup workers": "In both programs the workers took turns to arrive first, and the late gradients were dropped.",
}


def headline(verdict: Verdict) -> str:
    """What follows the verdict's word."""
    coverage = verdict.coverage
    if verdict.reason:
        return verdict.reason
    if verdict.difference:
        return _place(verdict.difference)
    extent = "all" if coverage.complete else "the first"
    workers = _count(coverage.workers, "worker") + (" in one fixed order" if coverage.order else "")
    return f"{extent} {_count(coverage.updates, 'update')} on {workers}, to within rounding"


def particulars(verdict: Verdict) -> list[tuple[str, str]]:
    """Labels and their texts."""
    rows = []
    if difference := verdict.difference:
        rows.append(("found", f"{_place(difference)}: {difference.detail}" if verdict.reason else difference.detail))
        if difference.size is not None:
            allowed = "" if difference.tolerance is None else f", where rounding explains {difference.tolerance:.3g}"
            rows.append(("error", f"{difference.size:.3g}{allowed}"))
        if difference.cause:
            rows.append(("likely cause", difference.cause))
    coverage = verdict.coverage
    if coverage.updates:
        label = "compared" if verdict.word == "equal" else f"agreed to step {coverage.updates}"
        rows.append((label, _compared(coverage)))
    if coverage.order:
        rows.append(("order", ORDERS[coverage.order]))
    for label, names in (
        ("no counterpart", coverage.unseen - coverage.confirmed),
        ("not always found", coverage.unseen & coverage.confirmed),
    ):
        if names:
            more = f", and {len(names) - MOST_NAMED} more" * (len(names) > MOST_NAMED)
            rows.append((label, ", ".join(sorted(names)[:MOST_NAMED]) + more))
    rows += [("note", note) for note in coverage.notes]
    helpers = [spans for path, spans in coverage.never_ran.items() if path in coverage.helper_files]
    for path, spans in coverage.never_ran.items():
        if path in coverage.helper_files:
            continue
        lines = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)
        rows.append(("never ran", f"{Location(path)}: {lines}"))
    if helpers:
        count = sum(last - first + 1 for spans in helpers for first, last in spans)
        rows.append(("never ran", f"{_count(count, 'line')} of {_count(len(helpers), 'helper file')}"))
    return rows


def _place(difference: Difference) -> str:
    when = f"at step {difference.step}" if difference.step else "before the first step"
    return f"{difference.subject}, {when}" + ("" if difference.worker is None else f", on worker {difference.worker}")


def _compared(coverage: Coverage) -> str:
    counts = (
        (len(coverage.weights), "weight"),
        (len(coverage.optimizer_state), "optimizer variable"),
        (len(coverage.statistics), "other variable"),
        (coverage.inputs, "fed array"),
        (coverage.results, "result"),
    )
    return ", ".join(_count(number, noun) for number, noun in counts)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
