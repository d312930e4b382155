"""The fixed order of the original's workers, and partitioned variables, without a cluster."""

import random
import threading
import time

import numpy as np
import pytest

from tfmigrate_sync.verify.messages import LONGEST_TURN, Order, State, Turn, Variable
from tfmigrate_sync.verify.parts import Joined
from tfmigrate_sync.verify.probes.gate import STANDSTILL, Gate
from tfmigrate_sync.verify.turns import Turns


def play(lengths, quorum, seed):
    """Each worker takes so many steps, and those that are running come back in a random order."""
    turns, left, chance = Turns(len(lengths), quorum, 100, lambda: 0), list(lengths), random.Random(seed)
    running, update, seen = list(range(len(lengths))), 1, []
    while running:
        worker = running.pop(chance.randrange(len(running)))
        turns.arrive(worker) if left[worker] else turns.leave(worker)
        if turns.advance(update):
            granted, turns.granted = turns.granted, {}
            running += granted
            for worker in granted:
                left[worker] -= 1
            is_late = any(turn.is_late for turn in granted.values())
            seen.append("".join(map(str, sorted(granted))) + " late" * is_late)
            update += not is_late
    return seen


@pytest.mark.parametrize("seed", range(20))
def test_the_order_does_not_depend_on_timing(seed):
    assert play([3, 1, 2], None, seed) == ["0", "1", "2", "0", "2", "0"]
    assert play([3, 3, 2], 2, seed) == ["01", "2 late", "02", "1 late", "01"]


def test_the_others_go_on_without_a_worker_that_stays_away():
    now = [0]
    turns = Turns(2, None, 100, lambda: now[0])
    turns.arrive(1)
    assert not turns.advance(1)
    now[0] += LONGEST_TURN + 1
    assert turns.advance(1) and turns.granted == {1: Turn(1)}
    turns.finish_step(1)
    assert turns.overtaken == {0}


def test_a_backup_worker_that_stayed_away_is_late_even_if_its_turn_has_come():
    now = [0]
    turns = Turns(3, 2, 100, lambda: now[0])
    turns.arrive(1)
    turns.arrive(2)
    now[0] += LONGEST_TURN + 1
    turns.advance(1)
    for worker in 1, 2:
        turns.finish_step(worker)
    for worker in range(3):
        turns.arrive(worker)
    turns.advance(2)
    assert (turns.orders[2].workers, turns.orders[2].late) == ((1, 2), (0,))


@pytest.mark.slow
def test_a_coordinator_waits_for_a_worker_while_another_thread_computes():
    orders = iter([Order((1,)), Order((0,))])
    gate, passed = Gate(lambda: next(orders), lambda worker: "done" if worker in passed else "waiting"), []
    early = threading.Thread(target=lambda: (gate.wait(0), passed.append(0)), daemon=True)
    early.start()
    end = time.monotonic() + 2 * STANDSTILL
    while time.monotonic() < end:
        pass
    assert not passed
    gate.wait(1)
    passed.append(1)
    early.join()
    assert passed == [1, 0]


def test_a_backup_worker_takes_the_place_of_one_whose_data_has_run_out():
    turns = Turns(3, 2, 100, lambda: 0)
    for worker in range(3):
        turns.arrive(worker)
    turns.advance(1)
    turns.withdraw(0, 1)
    assert (turns.granted[2], turns.orders[1].workers, turns.orders[1].late) == (Turn(1), (1, 2), ())


def test_parts_are_joined_and_split_again():
    names = "v/part_0", "v/part_1", "bias", "v/part_0", "v/part_1", "v/part_0/Adam", "v/part_1/Adam"
    values = {number: np.full((1 + number % 2, 2), number) for number in range(len(names))}
    joined = Joined(State({number: Variable(name, True) for number, name in enumerate(names)}, values))
    assert {n: each.name for n, each in joined.state.variables.items()} == {0: "v", 2: "bias", 3: "v", 5: "v/Adam"}
    assert joined.state.values[3][:, 0].tolist() == [3, 3, 4]
    assert {n: v.ravel().tolist() for n, v in joined.split(joined.state.values).items()} == {
        n: v.ravel().tolist() for n, v in values.items()
    }
