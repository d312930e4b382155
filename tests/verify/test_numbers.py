"""The tolerance, the test of distributions and the matching of results, without a cluster."""

from concurrent.futures import ThreadPoolExecutor
from multiprocessing import Pipe
from statistics import NormalDist

import numpy as np
import pytest

from tfmigrate_sync.verify import orders, wire
from tfmigrate_sync.verify.arrays import BLOCK, nearest
from tfmigrate_sync.verify.distributions import contrast
from tfmigrate_sync.verify.drift import Drift
from tfmigrate_sync.verify.inputs import compare_inputs
from tfmigrate_sync.verify.matching import match
from tfmigrate_sync.verify.messages import Call, State, Value, Variable
from tfmigrate_sync.verify.pairing import Pairing
from tfmigrate_sync.verify.results import compare_results
from tfmigrate_sync.verify.ties import could_be_tie, nudged
from tfmigrate_sync.verify.tolerance import Update


def value(*numbers):
    return Value("v", np.squeeze(numbers).shape, np.array(numbers, "float32"))


@pytest.mark.parametrize("rate", [1.0, 1e-3, 1e-6])
def test_the_tolerance_follows_the_size_of_the_update(rate):
    gradient = np.random.default_rng(0).normal(size=100)
    before, after = (State({0: Variable("w", True)}, {0: (-each * gradient).astype("float32")}) for each in (0, rate))
    update = Update(before, after, {})
    assert np.less_equal(*update.error(0, np.nextafter(after.values[0], 1)))
    assert np.greater(*update.error(0, after.values[0] * 1.001))
    assert not np.less_equal(*update.error(0, after.values[0] * np.nan))


@pytest.mark.parametrize("place", [0, BLOCK - 1, BLOCK, 2 * BLOCK + 4])
@pytest.mark.parametrize("error", [0.5, np.nan, np.inf])
def test_one_wrong_element_is_found_in_any_block(place, error):
    ones = np.ones(2 * BLOCK + 5, "float32")
    update = Update(*(State({0: Variable("w", True)}, {0: each}) for each in (0 * ones, ones)), {})
    close = np.nextafter(ones, 2)
    wrong = ones.copy()
    wrong[place] += error
    np.testing.assert_equal(update.error(0, np.maximum(wrong, close))[0], error)
    assert nearest(ones, {7: wrong, 5: close, 3: close}) == 5


@pytest.mark.parametrize(
    ("decay", "rate", "drifts"), [(0, 1, False), (0, 1.00006, False), (1e-6, 1, True), (-1e-6, 1, True)]
)
def test_a_weak_decay_is_told_from_rounding(decay, rate, drifts):
    draw = np.random.default_rng(0)
    for size in draw.integers(20, 500, 100):
        drift, before = Drift(), draw.normal(size=size).astype("float32")
        for _ in range(3):
            change = 0.01 * (draw.normal(size=size) - before)
            ours = (before + change).astype("float32")
            theirs = (before * (1 + decay) + rate * change + 1e-8 * draw.normal(size=size)).astype("float32")
            update = Update(*(State({0: Variable("w", True)}, {0: each}) for each in (before, ours)), {})
            found, before = drift.add(update, 0, theirs), ours
        assert found == (pytest.approx(decay, rel=0.2) if drifts else 0)


def test_a_moving_average_is_not_taken_for_a_multiple_of_the_momentum():
    gradient, zeros = np.float32([1, -2, 3, 4]), np.zeros(4, "float32")
    ours = {0: Variable("b", True), 1: Variable("b/Momentum", False, slot="momentum"), 2: Variable("b/Average", False)}
    theirs = {number: Variable("Variable", number == 0) for number in range(3)}
    before = [State(each, dict.fromkeys(each, zeros)) for each in (ours, theirs)]
    update = Update(before[0], State(ours, {0: -gradient / 8, 1: gradient, 2: -gradient / 32}), {})
    after = State(theirs, {0: -gradient / 8, 1: -gradient / 32, 2: -gradient / 8})
    found = match(update, after, Pairing(*before), {0, 2})
    assert found.agrees and {number: each.number for number, each in found.found.items()} == {0: 0, 1: 2, 2: 1}


def test_few_other_orders_are_all_tried_and_many_are_rotated():
    assert len(orders.others([["a", "b"], ["c", "d"]])) == 3 and len(orders.others([["a", "b", "c"]])) == 5
    rotations = orders.others([list("abcd")])
    assert dict(rotations[0]) == dict(zip("abcd", "cdab", strict=True)) and len(rotations) <= orders.MOST


def test_an_infinite_statistic_equals_only_itself():
    ends = np.float32([np.inf, np.inf]), np.float32([np.inf, 2])
    update = Update(*(State({0: Variable("lowest", False)}, {0: each}) for each in ends), {})
    assert update.error(0, ends[1]) == (0, 0)
    for wrong in [np.inf, 2.01], [1e30, 2], [np.inf, np.inf]:
        assert np.greater(*update.error(0, np.float32(wrong)))


def test_large_arrays_of_any_layout_cross_the_wire():
    matrix = np.random.default_rng(0).normal(size=(700, 300))
    message = [matrix, matrix.T, matrix[::2], matrix[0], np.zeros((0, 3)), np.array(3)]
    near, far = Pipe()
    with near, far, ThreadPoolExecutor(1) as pool:
        pool.submit(wire.send, near, message)
        np.testing.assert_equal(wire.receive(far), message)


def test_the_same_draws_show_a_truncation_in_a_small_layer():
    quantiles = np.vectorize(NormalDist().inv_cdf)
    uniform = np.random.default_rng(0).random(30)
    assert "another kind" in contrast(quantiles(uniform), quantiles(0.5 + 0.9545 * (uniform - 0.5)))


def test_one_initial_value_says_nothing_unless_it_is_a_constant():
    assert contrast(np.array([0.3]), np.array([0.7])) is None
    assert contrast(np.array([0.3]), np.array([0.0]))


def test_independent_draws_of_one_initializer_are_alike():
    draw = np.random.default_rng(0)
    for size in draw.integers(1, 60, 1000).tolist() + [5000] * 20:
        assert not contrast(draw.normal(size=size), draw.normal(size=size))


def test_other_initializers_are_told_apart():
    draw = np.random.default_rng(0)
    ours = draw.normal(size=20_000)
    for theirs in (
        draw.normal(0, 1.1, 20_000),
        draw.normal(0.1, 1, 20_000),
        draw.uniform(-1, 1, 20_000) * 3**0.5,
        ours * 0,
    ):
        assert contrast(ours, theirs)
    assert contrast(ours[:5], ours[:5] * 1.05)


@pytest.mark.parametrize(
    ("theirs", "agrees"), [(2, True), (1, True), (4, True), (8, True), (-2, True), (6, False), (2.01, False)]
)
def test_a_step_may_report_its_own_loss_its_share_the_mean_or_the_sum(theirs, agrees):
    ours = {0: [Call(True, results=(value(2),))], 1: [Call(True, results=(value(6),))]}
    tally = compare_results(ours, [Call(True, results=(value(theirs),))], 0, 1)
    assert (len(tally.confirmed), tally.difference is None) == (agrees, agrees)


def test_a_result_that_the_conversion_does_not_compute_is_only_unseen():
    ours = {0: [Call(False, results=(value(2), value(3)))]}
    tally = compare_results(ours, [Call(False, results=(value(3), value(1, 2)))], 0, 1)
    assert (len(tally.confirmed), len(tally.unseen), tally.difference) == (1, 1, None)


def test_inputs_may_be_normalized_elsewhere_but_not_reordered():
    ours = {0: [Call(True, (value(0, 0.2, 0.6, 1),))]}
    assert compare_inputs(ours, [Call(True, (value(0, 51, 153, 255),))], 0, 1).confirmed == ["input v"]
    assert compare_inputs(ours, [Call(True, (value(0.2, 0, 0.6, 1),))], 0, 1).difference


def test_a_tipped_tie_is_small_and_has_no_direction():
    start, change, noise = np.random.default_rng(0).normal(size=(3, 1000)) * [[1], [0.01], [1e-4]]
    update = Update(*(State({0: Variable("w", True)}, {0: each}) for each in (start, start + change)), {})
    assert could_be_tie(update, 0, start + change + noise)
    for error in 100 * noise, 0.01 * change, 1e-4 * start:
        assert not could_be_tie(update, 0, start + change + error)


def test_a_nudge_is_beyond_rounding_and_the_same_for_any_layout():
    matrix = np.random.default_rng(0).normal(size=(20, 30)).astype("float32")
    state = State({}, {0: matrix, 1: matrix.T, 2: matrix[0]})
    first, second = nudged(state, 1), nudged(state, 2)
    assert first.keys() == {0, 1} and np.array_equal(first[0], first[1].T)
    for other in matrix, second[0]:
        assert 1e-6 < np.median(np.abs(first[0] / other - 1)) < 2e-5
