"""Carries out a session's synchronous training runs, stage by stage."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from tensorflow.python.client.session import BaseSession

from tfmigrate_compat.sync import shortcuts
from tfmigrate_compat.sync.direct import run_directly
from tfmigrate_compat.sync.graphs import Op
from tfmigrate_compat.sync.member import Member
from tfmigrate_compat.sync.messages import Arrays
from tfmigrate_compat.sync.rounds import Turn
from tfmigrate_compat.sync.stages import Schedule, Stage
from tfmigrate_compat.sync.update import Update

Values = dict[str, Any]  # by the names of the script's tensors


class Stepper:
    def __init__(self, member: Member, task_of: Callable[[Op], str], here: str, neighbour: str | None) -> None:
        """`neighbour` is the hub's task, if it is on this machine."""
        self._member, self._task_of, self._neighbour = member, task_of, neighbour
        self._tables: dict[Op, str] = {}  # that lie in that task, with the keys of their updates
        self._is_here = lambda op: task_of(op) == here
        self._keys: dict[Update, str] = {}
        self._wanted: list[str] = []
        self._prepared: set[Schedule] = set()
        self._shortcuts: dict[Stage, shortcuts.Shortcut | None] = {}

    def step(self, session: BaseSession, schedule: Schedule, values: Values, *options: Any) -> None:
        """Adds all that the run computes to `values`, which holds its feeds."""
        member = self._member
        if schedule not in self._prepared:
            self._prepare(session, schedule)

        def run(stage: Stage) -> Arrays:
            if stage.outputs or stage.targets:
                feeds = [_as_feed(values[name]) for name in stage.inputs]
                results = session._do_call(self._run, session, stage, feeds, options if stage.is_main else ())
                values.update(zip(stage.outputs, results, strict=True))
            values.update((name, values[source]) for name, source in stage.aliases.items())
            return {self._keys[update]: [values[name] for name in update.payload_names] for update in stage.updates}

        if schedule.mirrored:
            mirror = member.values(self._wanted)
            values.update((name, mirror[self._keys[u]][index]) for name, (u, index) in schedule.mirrored.items())
        turns: list[tuple[Turn, Stage]] = [("after", stage) for stage in schedule.after]
        if schedule.before:
            turns.insert(0, ("before", schedule.before))
        upcoming = [*(turn for turn, _ in turns), None]
        first = schedule.updates[0]
        offer = {"update": self._keys[first], "quorum": first.quorum, "wanted": self._wanted, "turn": upcoming[0]}
        member.call("offer", offer, run(schedule.first))
        for (turn, stage), following in zip(turns, upcoming[1:], strict=True):
            try:
                if turn == "after" and any(update.train_op.name in stage.inputs for update in schedule.updates):
                    member.forget_values()
                    self._note_steps(schedule, values)
                gradients = run(stage)
            except BaseException:
                member.call("end turn", {"turn": None})
                raise
            member.call("end turn", {"turn": following}, gradients)
        self._note_steps(schedule, values)
        if schedule.last:
            run(schedule.last)

    def _prepare(self, session: BaseSession, schedule: Schedule) -> None:
        session._extend_graph()
        for update in (*schedule.updates, *(update for update, _ in schedule.mirrored.values())):
            if update not in self._keys:
                self._define(update)
        self._shortcuts[schedule.first] = shortcuts.for_stage(
            session, schedule.first, self._is_here, self._tables, self._look_up
        )
        self._prepared.add(schedule)

    def _run(self, session: BaseSession, stage: Stage, feeds: list[Any], options: Sequence[Any]) -> list[Any]:
        if (shortcut := self._shortcuts.get(stage)) and not any(options):
            return shortcut(*feeds)
        pairs = zip(stage.inputs.values(), feeds, strict=True)
        return run_directly(session, pairs, stage.outputs.values(), stage.targets, *options)

    def _look_up(self, tables: list[Op], indices: list[Any]) -> Sequence[Any]:
        facts = {"tables": [(self._tables[table], table.name) for table in tables]}
        return self._member.call("look up", facts, {"": [np.asarray(each, np.int64) for each in indices]}).arrays[""]

    def _define(self, update: Update) -> None:
        key = self._keys[update] = update.key(self._task_of)
        self._wanted.append(key)
        self._tables.update((table, key) for table in update.tables if self._task_of(table) == self._neighbour)
        graph = update.graph_def(self._task_of).SerializeToString(deterministic=True)
        self._member.post("define", asdict(update.recipe), {key: [np.frombuffer(graph, np.uint8)]})

    def _note_steps(self, schedule: Schedule, values: Values) -> None:
        mirror = self._member.values(self._wanted)
        for update in schedule.updates:
            values[update.train_op.name] = np.full(update.step_shape, mirror[self._keys[update]][0])


def _as_feed(value: Any) -> Any:
    """Left to NumPy, a fetched string would lose the NUL bytes at its end."""
    return np.array(value, object) if isinstance(value, bytes) else value
