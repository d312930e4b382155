"""Who is waited for, whose turn it is, and when an update is applied. Plain state: no TensorFlow, threads or clock.

Workers are numbered from 0, the chief first. Each event returns what the hub must now do, in order.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from tfmigrate_compat.sync.budget import Budget

Turn = Literal["before", "after"] | None  # a wish to write shared variables alone, before or after the update


@dataclass(frozen=True)
class Offer:
    """A worker's training run."""

    update: str  # the run's first update; runs with the same one count towards the same quorum
    quorum: int  # replicas_to_aggregate
    gradients: Mapping[str, Any]  # by update; more may follow at the end of a turn
    turn: Turn = None


@dataclass(frozen=True)
class Admit:
    """The worker may compute its first gradient."""

    worker: int


@dataclass(frozen=True)
class GiveTurn:
    worker: int


@dataclass(frozen=True)
class Apply:
    update: str
    gradients: list[tuple[int, Any]]  # with their workers, in worker order


@dataclass(frozen=True)
class Release:
    """The workers' runs may return."""

    workers: list[int]


Action = Admit | GiveTurn | Apply | Release


@dataclass
class _Round:
    workers: list[int]
    purpose: Literal["apply", "keep", "drop"]  # what becomes of the gradients
    turns: dict[int, Turn] = field(default_factory=dict)
    due: dict[str, None] = field(default_factory=dict)  # an ordered set of updates
    has_turn: int | None = None
    applied: bool = False


class Rounds:
    def __init__(self, workers: int, budget: Budget) -> None:
        self._workers = workers
        self._budget = budget
        self._present = set(range(workers))  # neither finished nor blocked elsewhere
        self._between_sessions: set[int] = set()
        self._sessions_closed: Counter[int] = Counter()
        self._never_joined = set(range(workers))
        self._setting_up = set(range(workers))
        self._finished: set[int] = set()
        self._awaiting_model: set[int] = set()
        self._blocked: set[int] = set()
        self._suspects: set[int] = set()  # blocked while others waited for them
        self._writers: set[int] = set()
        self._hurried = False
        self._joining: dict[int, int] = {}  # worker -> its total_num_replicas
        self._offers: dict[int, Offer] = {}  # in order of arrival
        self._outdated: set[int] = set()  # computing on weights that have since been updated
        self._given: Counter[tuple[int, str]] = Counter()
        self._kept: defaultdict[str, list[tuple[int, Any]]] = defaultdict(list)
        self._round: _Round | None = None

    def may_set_up(self, worker: int) -> bool:
        return all(other >= worker for other in self._setting_up)

    def await_model(self, worker: int) -> bool:
        """Notes that the worker waits for the variables to be initialized. True if nobody is left to do it."""
        self._awaiting_model.add(worker)
        return self._awaiting_model | self._finished >= set(range(self._workers))

    def is_idle(self) -> bool:
        return self._blocked | self._finished >= set(range(self._workers))

    def join(self, worker: int, replicas: int) -> list[Action]:
        self._between_sessions.discard(worker)
        self._never_joined.discard(worker)
        self._awaiting_model.discard(worker)
        self._setting_up.discard(worker)
        self._joining[worker] = replicas
        return self.come_back(worker)

    def offer(self, worker: int, offer: Offer) -> list[Action]:
        self._setting_up.discard(worker)
        self._offers[worker] = offer
        return list(self._advance())

    def ask_to_write(self, worker: int) -> list[Action]:
        """A write outside a training run. It gets its turn when everyone else stands still."""
        self._writers.add(worker)
        return list(self._advance())

    def hurry(self) -> list[Action]:
        """Until the next update, such writes wait for nobody."""
        self._hurried = True
        return list(self._advance())

    def end_turn(self, worker: int, gradients: Mapping[str, Any], turn: Turn) -> list[Action]:
        if self._round and self._round.has_turn == worker:
            self._round.has_turn = None
            self._take(self._round, worker, gradients, turn)
        return list(self._advance())

    def close_session(self, worker: int) -> list[Action]:
        self._between_sessions.add(worker)
        self._sessions_closed[worker] += 1
        self._setting_up = self._present - self._joining.keys() - self._offers.keys()  # all may begin anew
        return list(self._advance())

    def finish(self, worker: int) -> list[Action]:
        """May come at any time: another thread can end a task in the middle of a step."""
        self._finished.add(worker)
        self._joining.pop(worker, None)
        self._offers.pop(worker, None)
        self._writers.discard(worker)
        if self._round and worker in self._round.workers:
            self._round.turns[worker] = None
            if self._round.has_turn == worker:
                self._round.has_turn = None
        self._setting_up.discard(worker)
        return self._leave(worker)

    def report_blocked(self, worker: int) -> list[Action]:
        """The worker waits for something else. It leaves if it says so twice while others wait for it.

        So a barrier that all workers are about to pass costs nobody their place.
        """
        self._setting_up.discard(worker)
        self._blocked.add(worker)
        if worker in self._suspects:
            return self._leave(worker)
        if self._joining or self._offers:
            self._suspects.add(worker)
        return list(self._advance())

    def come_back(self, worker: int) -> list[Action]:
        self._blocked.discard(worker)
        self._suspects.discard(worker)
        if worker not in self._finished:
            self._present.add(worker)
        return list(self._advance())

    def _leave(self, worker: int) -> list[Action]:
        self._present.discard(worker)
        return list(self._advance())

    def _advance(self) -> Iterator[Action]:
        while True:
            if self._round:
                if self._round.has_turn is not None:
                    return
                yield from self._continue(self._round)
            elif self._writers and (self._hurried or self._awaited() <= self._blocked):
                self._round = _Round(sorted(self._writers), "keep", dict.fromkeys(self._writers, "before"))
                self._writers.clear()
            elif self._joining and self._may_admit():
                yield from self._admit()
            elif not self._begin_round():
                return

    def _awaited(self) -> set[int]:
        """Who has yet to speak. One who closed a session is awaited only by those who have closed as many."""
        waiting = self._joining.keys() | self._offers.keys() | self._writers
        closed = max(self._sessions_closed[worker] for worker in waiting)
        gone = {worker for worker in self._between_sessions if self._sessions_closed[worker] > closed}
        return self._present - waiting - gone

    def _may_admit(self) -> bool:
        awaited = self._awaited()
        # Tasks beyond the number of replicas that the script declares may never train. The chief may be setting up.
        enough = len(self._joining) >= max(self._joining.values()) and 0 not in awaited
        if enough and awaited <= self._never_joined:
            self._present -= awaited
            return True
        return not awaited

    def _admit(self) -> Iterator[Action]:
        if self._present <= self._joining.keys():  # a fresh start, perhaps of another model
            self._given.clear()
            self._kept.clear()
        for worker in sorted(self._joining):
            self._outdated.discard(worker)
            yield Admit(worker)
        self._joining.clear()

    def _begin_round(self) -> bool:
        offers = self._offers
        if not offers:
            return False
        early = [worker for worker in offers if not self._is_last(worker)]
        if late := [worker for worker in offers if worker in self._outdated or self._budget.spent]:
            self._begin(late, "drop")
        elif unordered := [worker for worker in early if not offers[worker].turn]:
            self._begin(unordered, "keep")
        elif first := self._quorum():
            self._begin(first, "apply")
        elif self._awaited():
            return False
        elif early:
            self._begin(early, "keep")
        else:
            self._begin(offers, "apply")
        return True

    def _is_last(self, worker: int) -> bool:
        offer = self._offers[worker]
        each, extra = divmod(offer.quorum, self._workers)
        return self._given[worker, offer.update] + 1 >= each + (worker < extra)

    def _quorum(self) -> list[int]:
        """With backup workers, the first to arrive are enough."""
        for offer in self._offers.values():
            if offer.quorum < self._workers:
                alike = [worker for worker, other in self._offers.items() if other.update == offer.update]
                if len(alike) >= offer.quorum:
                    return alike[: offer.quorum]
        return []

    def _begin(self, workers: Iterable[int], purpose: Literal["apply", "keep", "drop"]) -> None:
        self._round = _Round(sorted(workers), purpose)
        for worker in self._round.workers:
            offer = self._offers.pop(worker)
            given = (worker, offer.update)
            self._given[given] = self._given[given] + 1 if purpose == "keep" else 0
            self._take(self._round, worker, offer.gradients, offer.turn)

    def _take(self, round: _Round, worker: int, gradients: Mapping[str, Any], turn: Turn) -> None:
        round.turns[worker] = turn
        if round.purpose != "drop":
            for update, gradient in gradients.items():
                self._kept[update].append((worker, gradient))
        if round.purpose == "apply":
            round.due |= dict.fromkeys(gradients)

    def _continue(self, round: _Round) -> Iterator[Action]:
        if before := [worker for worker in round.workers if round.turns[worker] == "before"]:
            round.has_turn = before[0]
            yield GiveTurn(before[0])
            return
        for update in round.due:
            round.applied = True
            yield Apply(update, sorted(self._kept.pop(update), key=lambda pair: pair[0]))
        round.due = {}
        if any(round.turns.values()):
            round.turns = {worker: "before" if turn else None for worker, turn in round.turns.items()}
            return
        self._round = None
        if round.applied:
            self._budget.spend()
            self._outdated |= self._present
            self._suspects.clear()
            self._hurried = False
        self._outdated.difference_update(round.workers)
        yield Release(round.workers)
        if round.applied and self._joining:  # backup workers never stand still all at once
            yield from self._admit()
