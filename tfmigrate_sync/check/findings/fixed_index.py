"""A TF_CONFIG that makes every copy of the script the same task."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.discover import files_in
from tfmigrate_sync.source.flow.trace import Sighting
from tfmigrate_sync.source.launches import Place, launches_of, place_in
from tfmigrate_sync.source.notebook import MAX_NOTEBOOK_BYTES
from tfmigrate_sync.source.program import Program, load_program
from tfmigrate_sync.source.study import Study
from tfmigrate_sync.source.text import read_bytes

CODE = "TM201"

_STARTS_PROCESSES = r"\b(subprocess|multiprocessing|Popen|os\.(system|fork|spawn\w+))\b"


def find(subject: Subject) -> Iterator[Finding]:
    """The evidence is where TF_CONFIG is set."""
    if subject.style != "mirrored" or not subject.mirrored or not (fixed := _fixed_place(subject.study)):
        return
    sighting, place = fixed
    count = sum(len(hosts) for job, hosts in place.cluster.items() if job != "evaluator")
    starts_others = subject.mentions(_STARTS_PROCESSES) and not launches_of(subject.program)
    if count < 2 or starts_others or any(_is_peer(place, other) for other in _places_beside(subject.program)):
        return
    effect = (
        f"TF_CONFIG is fixed, so every copy of the script is {place.job} {place.index}, "
        f"and waits for ever for the rest of its {count} tasks"
    )
    fix = "take TF_CONFIG, or at least the index, from the environment"
    yield Finding(subject.location(sighting.at), CODE, effect, fix, sighting.at)


def forget_folders() -> None:
    _places_in.cache_clear()


def _fixed_place(study: Study) -> tuple[Sighting, Place] | None:
    """The one TF_CONFIG that the script sets, if it comes before the strategy and no input has a say in the task."""
    match [each for each in study.survey.sightings if each.kind in ("config", "strategy")]:
        case [config, *rest] if config.kind == "config" and rest and all(each.kind == "strategy" for each in rest):
            is_free = config.guards or config["job"].sources or config["index"].sources
            return None if is_free or not (place := place_in(config)) else (config, place)
    return None


def _is_peer(one: Place, other: Place) -> bool:
    return one.cluster == other.cluster and one != other


def _places_beside(program: Program) -> list[Place]:
    """A job may have a file for each of its tasks."""
    notebook = program.notebook
    written = [place for entry in (notebook.entries if notebook else []) for place in _place_of(entry, program)]
    return written + _places_in(program.script.parent)


@cache
def _places_in(folder: Path) -> list[Place]:
    places: list[Place] = []
    for path in [*files_in(folder, ".py"), *files_in(folder, ".ipynb")]:
        with suppress(Refusal):
            if b"TF_CONFIG" in read_bytes(path, MAX_NOTEBOOK_BYTES):
                places += [place for place in _place_of(path, None) if place not in places[-8:]]
    return places


def _place_of(script: Path, beside: Program | None) -> list[Place]:
    with suppress(Refusal, RecursionError):
        if fixed := _fixed_place(Study(load_program(script, beside.notebook if beside else None))):
            return [fixed[1]]
    return []
