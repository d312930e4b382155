"""Which findings account for a job that failed or stalled."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfmigrate_sync.check.checker import findings_of, from_refusal
from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import all_rules, curly_quotes
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.notebook import is_notebook, read_notebook
from tfmigrate_sync.source.program import Program


def explain(
    program: Program, arguments: tuple[str, ...], error: str | None, places: Collection[Location]
) -> list[Finding]:
    """The findings that foresee this error on one of these lines. With no error, the job has stalled there."""
    symptom = error or "stalled"
    codes = {rule.CODE for rule in all_rules() if hasattr(rule, "SYMPTOM") and re.search(rule.SYMPTOM, symptom)}
    lines = {(place.path, place.line) for place in places}
    with suppress(Refusal, RecursionError):
        return [
            replace(finding, location=program.locate(finding.location))
            for finding in (findings_of(Subject(program, arguments)) if codes else [])
            if finding.code in codes and any((at.path, at.line) in lines for at in (finding.location, *finding.strikes))
        ]
    return []


def reworded(refusal: Refusal, script: Path) -> Refusal:
    """The refusal with its place in a notebook's cells, and with the finding for it if there is one."""
    if not refusal.location:
        return refusal
    notebook = read_notebook(script) if is_notebook(script) else None
    finding = from_refusal(refusal, script, notebook)
    if finding.code == curly_quotes.CODE and refusal.message.startswith("syntax error"):
        return Refusal(finding.message, finding.location)
    return Refusal(refusal.message, notebook.locate(refusal.location)) if notebook else refusal
