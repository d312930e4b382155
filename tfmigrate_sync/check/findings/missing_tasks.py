"""A notebook that starts fewer tasks than their cluster lists."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.source.launches import Launches, Place
from tfmigrate_sync.source.notebook import Launch

CODE = "TM202"

MOST_LAUNCHES = 128  # each takes a pass over its script
_LOCAL = re.compile(r"(localhost|127\.[\d.]+|0\.0\.0\.0|\[::1\]):\d+")
_STARTS_OTHERS = r"\b(subprocess|multiprocessing|Popen|os\.system|get_ipython|tfmigrate|Server\()"


@dataclass(frozen=True)
class Shortfall:
    launches: list[Launch]  # all that start a task of the cluster
    cluster: dict[str, list[str]]


def find(subject: Subject) -> Iterator[Finding]:
    notebook = subject.program.notebook
    if not notebook or not subject.is_kernel or len(notebook.launches) > MOST_LAUNCHES:
        return
    if not all(launch.command.is_literal for launch in notebook.launches) or subject.mentions(_STARTS_OTHERS):
        return
    if _kernel_joins(subject):
        return
    launches = Launches(notebook)
    jobs: dict[str, list[tuple[Launch, Place]]] = {}
    for launch in notebook.launches:
        if place := launches.place(launch):
            jobs.setdefault(str(place.cluster), []).append((launch, place))
        elif launch.script in [each.script for started in jobs.values() for each, _ in started]:
            return  # this one may be the task that is missing
    for started in jobs.values():
        yield from _shortfall(started)


def _kernel_joins(subject: Subject) -> bool:
    """Whether the notebook's own Python makes a strategy once it has set TF_CONFIG."""
    return bool(re.search("config.*strategy", " ".join(each.kind for each in subject.study.survey.sightings)))


def _shortfall(started: list[tuple[Launch, Place]]) -> Iterator[Finding]:
    cluster = started[0][1].cluster
    tasks = {(job, at): host for job, hosts in cluster.items() if job != "evaluator" for at, host in enumerate(hosts)}
    # A task in the foreground holds up the notebook, and with it every task after it.
    last = next((at for at, (launch, _) in enumerate(started) if not launch.command.in_background), len(started) - 1)
    running = {(place.job, place.index) for _, place in started[: last + 1]}
    missing = [task for task, host in tasks.items() if task not in running and _LOCAL.fullmatch(host)]
    launch, place = started[last]
    if missing:
        names = ", ".join(f"{job} {index}" for job, index in missing)
        comes_later = any((each.job, each.index) in missing for _, each in started)
        reason = "which the notebook starts only after this line has ended" if comes_later else "which no cell starts"
        effect = f"this starts {place.job} {place.index} of {len(tasks)} tasks, and it waits for {names}, {reason}"
        fix = "start every task, each in the background and with its own index, or use `!tfmigrate run`"
        yield Finding(launch.at, CODE, effect, fix, Shortfall([each for each, _ in started], cluster))
