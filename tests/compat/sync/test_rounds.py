"""The hub's rules, on simulated workers whose messages arrive in any order."""

import random
from dataclasses import dataclass, field

from hypothesis import given, settings
from hypothesis import strategies as st

from tfmigrate_compat.sync.budget import Budget
from tfmigrate_compat.sync.rounds import Admit, Apply, GiveTurn, Offer, Release, Rounds

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
turn_lists = st.sampled_from([[], ["before"], ["after"], ["before", "after"], ["after", "after"]])


@dataclass
class Worker:
    sessions: list[int]  # the steps in each
    turns: list[str] = field(default_factory=list)
    ending: str = "finish"
    writes: int = 0  # outside the training run, after each step

    def life(self, rounds, index, quorum):
        """Yields what the hub does on each message, and the kind of answer that the worker then waits for."""
        step = 0
        for number, steps in enumerate(self.sessions):
            if number:
                yield rounds.close_session(index), None
            yield rounds.join(index, 99), Admit
            for _ in range(steps):
                turns = [*self.turns, None]
                yield rounds.offer(index, Offer("u", quorum, {"u": step}, turns[0])), GiveTurn if turns[0] else Release
                for turn in turns[1:]:
                    yield rounds.end_turn(index, {}, turn), GiveTurn if turn else Release
                for _ in range(self.writes):
                    yield rounds.ask_to_write(index), GiveTurn
                    yield rounds.end_turn(index, {}, None), Release
                step += 1
        while self.ending == "block":
            yield rounds.report_blocked(index), "blocked"
        yield (rounds.finish(index) if self.ending == "finish" else rounds.close_session(index)), None


def simulate(workers, quorum, seed, limit=None):
    """Returns the turns and updates in their order. Fails on a hang, or on an answer that nobody waits for."""
    rounds, order = Rounds(len(workers), Budget(limit)), random.Random(seed)
    lives = {index: worker.life(rounds, index, quorum) for index, worker in enumerate(workers)}
    waits, blocked, history = {}, set(), []
    for _ in range(20_000):
        if lives.keys() <= blocked:
            return history
        free = [index for index in lives if index not in waits]
        assert free, f"everyone waits: {waits}"
        index = order.choice(free)
        actions, awaited = next(lives[index], ([], "ended"))
        if awaited == "ended":
            del lives[index]
        elif awaited == "blocked":
            blocked.add(index)
        elif awaited:
            waits[index] = awaited
        for action in actions:
            if isinstance(action, Apply | GiveTurn):
                history.append(action)
            if not isinstance(action, Apply):
                for worker in action.workers if isinstance(action, Release) else [action.worker]:
                    assert waits.pop(worker) is type(action)
    raise AssertionError(f"blocked workers hold up the rest: {waits}")


def updates(history):
    return [action.gradients for action in history if isinstance(action, Apply)]


def teams(sessions, endings=("finish", "close", "block"), writes=2):
    workers = st.builds(Worker, sessions, turn_lists, st.sampled_from(endings), st.integers(0, writes))
    return st.lists(workers, min_size=1, max_size=5)


one_session = st.lists(st.integers(0, 6), min_size=1, max_size=1)


@quick
@given(teams(one_session, writes=0), st.integers())
def test_each_update_has_one_gradient_from_each_worker_that_remains_and_turns_go_in_order(workers, seed):
    expected = []
    for step in range(max(worker.sessions[0] for worker in workers)):
        present = {index: worker for index, worker in enumerate(workers) if step < worker.sessions[0]}
        expected += [GiveTurn(index) for index, worker in present.items() if "before" in worker.turns]
        expected.append(Apply("u", [(index, step) for index in present]))
        for count in 1, 2:
            expected += [GiveTurn(index) for index, worker in present.items() if worker.turns.count("after") >= count]
    assert simulate(workers, len(workers), seed) == expected


@quick
@given(teams(one_session), st.integers(0, 7), st.integers(), st.integers())
def test_timing_never_shows_when_all_workers_are_aggregated(workers, extra, seed, other_seed):
    quorum = len(workers) + extra
    assert simulate(workers, quorum, seed) == simulate(workers, quorum, other_seed)


@quick
@given(st.integers(1, 4), st.lists(st.integers(1, 3), min_size=2, max_size=4), st.integers())
def test_workers_that_reopen_their_sessions_alike_stay_in_step(count, sessions, seed):
    history = simulate([Worker(sessions)] * count, count, seed)
    assert updates(history) == [[(index, step) for index in range(count)] for step in range(sum(sessions))]


@quick
@given(
    teams(st.lists(st.integers(0, 4), min_size=1, max_size=3), ["finish", "block"]),
    st.integers(1, 8),
    st.integers(),
    st.none() | st.integers(1, 5),
)
def test_nothing_hangs_and_no_gradient_counts_twice(workers, quorum, seed, limit):
    applied = updates(simulate(workers, quorum, seed, limit))
    gradients = [gradient for update in applied for gradient in update]
    assert len(gradients) == len(set(gradients))
    assert all(len(update) <= quorum for update in applied)
    assert limit is None or len(applied) <= limit


def started(workers):
    rounds = Rounds(workers, Budget(None))
    for worker in range(workers):
        rounds.join(worker, workers)
    return rounds


def test_the_first_to_arrive_count_and_a_stale_gradient_is_dropped_but_its_writes_are_not():
    rounds = started(3)
    assert rounds.offer(2, Offer("u", 2, {"u": "c"})) == []
    assert rounds.offer(0, Offer("u", 2, {"u": "a"})) == [Apply("u", [(0, "a"), (2, "c")]), Release([0, 2])]
    assert rounds.offer(1, Offer("u", 2, {"u": "stale"}, "before")) == [GiveTurn(1)]
    assert rounds.end_turn(1, {}, None) == [Release([1])]
    assert rounds.offer(1, Offer("u", 2, {"u": "b"})) == []


def test_workers_at_different_optimizers_do_not_wait_for_each_other_for_ever():
    rounds = started(2)
    rounds.offer(0, Offer("u", 2, {"u": "a"}))
    assert rounds.offer(1, Offer("v", 2, {"v": "b"})) == [
        Apply("u", [(0, "a")]),
        Apply("v", [(1, "b")]),
        Release([0, 1]),
    ]


def test_a_lone_write_waits_for_neither_a_blocked_worker_nor_for_ever():
    rounds = started(2)
    assert rounds.ask_to_write(0) == []
    assert rounds.report_blocked(1) == [GiveTurn(0)]
    rounds = started(2)
    assert rounds.ask_to_write(1) + rounds.hurry() == [GiveTurn(1)]


def test_a_worker_that_ends_in_its_turn_passes_it_on():
    rounds = started(2)
    for worker in 0, 1:
        rounds.offer(worker, Offer("u", 2, {}, "before"))
    assert rounds.finish(0) == [GiveTurn(1)]


def test_a_task_beyond_the_declared_replicas_is_not_awaited_unless_it_is_the_chief():
    rounds = Rounds(3, Budget(None))
    assert rounds.join(0, 2) + rounds.join(1, 2) == [Admit(0), Admit(1)]
    rounds = Rounds(3, Budget(None))
    assert rounds.join(1, 2) + rounds.join(2, 2) == []


@quick
@given(st.integers(1, 5), st.integers(1, 12), st.randoms())
def test_asynchronous_workers_take_exactly_the_steps_allowed_and_the_chief_gets_one(count, limit, order):
    budget, steps = Budget(limit), []
    booked = dict.fromkeys(range(count), False)
    while booked:
        worker = order.choice(list(booked))
        if booked[worker]:
            steps.append(worker)
            budget.spend()
        booked[worker] = budget.book(worker)
        if not booked[worker]:
            del booked[worker]
    assert len(steps) == limit
    assert 0 in steps
