"""What a notebook's own cells say about the job that they start: its arguments, its cluster and its tasks."""

import ast
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.command_line import TF_CONFIG, CommandLine
from tfmigrate_sync.source.flow.interpreter import Interpreter
from tfmigrate_sync.source.flow.trace import Sighting
from tfmigrate_sync.source.flow.values import plain_or_none
from tfmigrate_sync.source.notebook import Launch, Notebook
from tfmigrate_sync.source.program import Program, load_program
from tfmigrate_sync.source.study import Study


@dataclass(frozen=True)
class Place:
    """A task and the cluster that it waits for."""

    cluster: dict[str, list[str]]
    job: str
    index: int


def launches_of(program: Program) -> list[Launch]:
    return [each for each in (program.notebook.launches if program.notebook else []) if each.script == program.script]


def own_arguments(program: Program) -> tuple[str, ...]:
    """Those with which its notebook starts a script, less the task's role. Workers tend to be started last."""
    for launch in reversed(launches_of(program)):
        if launch.command.is_literal and launch.command.arguments:
            try:
                study = Study(program, launch.command.arguments)
            except Refusal as refusal:
                raise Refusal(refusal.message, launch.at) from None
            return study.command_line.without_roles(study.claimed)
    return ()


def own_counts(program: Program) -> dict[str, int]:
    """The size of each job in the TF_CONFIG with which its notebook starts a script."""
    for launch in reversed(launches_of(program)):
        if program.notebook and (place := _as_place(Launches(program.notebook).config(launch))):
            return {job: len(hosts) for job, hosts in place.cluster.items()}
    return {}


def place_in(sighting: Sighting) -> Place | None:
    return _as_place(_as_config(sighting))


class Launches:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook

    def config(self, launch: Launch) -> object:
        """The TF_CONFIG that a launch gets, or None if it has none or that cannot be told."""
        if text := launch.command.environment.get(TF_CONFIG.name):
            with suppress(ValueError, RecursionError):
                return json.loads(text)
            return None
        earlier = [config for at, config in self._configs if at < (launch.at.cell, launch.at.line)]
        return earlier[-1] if earlier else None

    def place(self, launch: Launch) -> Place | None:
        """The task that a launch starts, if that can be told."""
        config = self.config(launch)
        with suppress(Refusal):
            interpreter = Interpreter(load_program(launch.script, self._notebook))
            settings = CommandLine(launch.command.arguments, interpreter.trace({}, None).inputs).settings(())
            if config:
                settings[TF_CONFIG] = json.dumps(config)
            trace = interpreter.trace(settings, stop_at=("server", "strategy"))
            if own := trace.of("server", "config"):
                return place_in(own[0])
            return _as_place(config) if trace.of("strategy") else None
        return None

    @cached_property
    def _configs(self) -> list[tuple[tuple[int, int], object]]:
        """Each TF_CONFIG that the cells set, by cell and line. None if one is set in a function, a loop or a branch."""
        try:
            interpreter = Interpreter(load_program(self._notebook.path, self._notebook))
        except Refusal:
            return []
        plain = [node for node in interpreter.trees["__main__"].body if isinstance(node, ast.Assign | ast.Expr)]
        lines = {line for node in plain for line in range(node.lineno, (node.end_lineno or 0) + 1)}
        seen = interpreter.trace({}).of("config")
        if any(each.at.path != self._notebook.path or each.at.line not in lines for each in seen):
            return []
        return [((at.cell, at.line), _as_config(each)) for each in seen for at in [self._notebook.locate(each.at)]]


def _as_config(sighting: Sighting) -> dict[str, Any]:
    cluster, job, index = (plain_or_none(sighting[name]) for name in ("cluster", "job", "index"))
    return {"cluster": cluster, "task": {"type": job, "index": index}}


def _as_place(config: object) -> Place | None:
    match config:
        case {"cluster": dict(cluster), "task": {"type": str(job), "index": int() | str() as index}}:
            if str(index).isdecimal() and all(isinstance(hosts, list | tuple) for hosts in cluster.values()):
                return Place({name: list(map(str, hosts)) for name, hosts in cluster.items()}, job, int(index))
    return None
