"""A TF_CONFIG that makes every copy of the script the same task."""

from collections import defaultdict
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
from tfmigrate_sync.source.notebook import MAX_NOTEBOOK_BYTES, Notebook
from tfmigrate_sync.source.program import Program, load_program
from tfmigrate_sync.source.study import Study
from tfmigrate_sync.source.text import read_bytes

CODE = "TM201"

Tasks = defaultdict[str, set[tuple[str, int]]]  # by the text of their cluster

_STARTS_PROCESSES = r"\b(subprocess|multiprocessing|Popen|os\.(system|fork|spawn\w+))\b"


def find(subject: Subject) -> Iterator[Finding]:
    """The evidence is where TF_CONFIG is set."""
    if not subject.mirrored or not (fixed := _fixed_place(subject.study)):
        return
    sighting, place = fixed
    count = sum(len(hosts) for job, hosts in place.cluster.items() if job != "evaluator")
    starts_others = subject.mentions(_STARTS_PROCESSES) and not launches_of(subject.program)
    if count < 2 or starts_others or _has_peer(place, subject.program):
        return
    effect = (
        f"TF_CONFIG is fixed, so every copy of the script is {place.job} {place.index}, "
        f"and waits for ever for the rest of its {count} tasks"
    )
    fix = "take TF_CONFIG, or at least the index, from the environment"
    yield Finding(subject.location(sighting.at), CODE, effect, fix, sighting.at)


def forget_folders() -> None:
    _tasks_in.cache_clear()


def _fixed_place(study: Study) -> tuple[Sighting, Place] | None:
    """The one TF_CONFIG that the script sets, if it comes before the strategy and no input has a say in the task."""
    match [each for each in study.survey.sightings if each.kind in ("config", "strategy")]:
        case [config, *rest] if config.kind == "config" and rest and all(each.kind == "strategy" for each in rest):
            is_free = config.guards or config["job"].sources or config["index"].sources
            return None if is_free or not (place := place_in(config)) else (config, place)
    return None


def _has_peer(place: Place, program: Program) -> bool:
    """A job may have a file for each of its tasks."""
    notebook = program.notebook
    in_cells = _tasks_by_cluster(notebook.entries if notebook else [], notebook)
    tasks = in_cells[str(place.cluster)] | _tasks_in(program.script.parent)[str(place.cluster)]
    return bool(tasks - {(place.job, place.index)})


@cache
def _tasks_in(folder: Path) -> Tasks:
    return _tasks_by_cluster([*files_in(folder, ".py"), *files_in(folder, ".ipynb")], None)


def _tasks_by_cluster(scripts: list[Path], notebook: Notebook | None) -> Tasks:
    tasks: Tasks = defaultdict(set)
    for script in scripts:
        with suppress(Refusal, RecursionError):
            may_be_fixed = notebook or b"TF_CONFIG" in read_bytes(script, MAX_NOTEBOOK_BYTES)
            if may_be_fixed and (fixed := _fixed_place(Study(load_program(script, notebook)))):
                tasks[str(fixed[1].cluster)].add((fixed[1].job, fixed[1].index))
    return tasks
