"""Evaluations that are computed or printed in another way, without a cluster."""

import io
import sys
from itertools import permutations

import numpy as np
import pytest

from tfmigrate_sync.verify.messages import Call, Value
from tfmigrate_sync.verify.printed import Printout
from tfmigrate_sync.verify.probes import output
from tfmigrate_sync.verify.results import compare_moments, compare_results


def evaluation(*numbers, prints="", rows=0):
    results = tuple(Value(f"r{place}", (), np.array([number])) for place, number in enumerate(numbers))
    return Call(False, (), results, rows, "train.py:1", (prints,))


def in_batches(numbers, size):
    return [evaluation(part.mean(), rows=len(part)) for part in np.split(numbers, range(size, len(numbers), size))]


def difference(ours, theirs):
    return compare_results({0: ours}, theirs, 0, 1).difference


@pytest.mark.parametrize(
    ("theirs", "agrees"),
    [
        (evaluation(9.0, prints="accuracy 0.225"), True),
        (evaluation(22.5, prints="accuracy: 22.5%"), True),
        (evaluation(0.45, prints="acc=2.25e-01"), True),
        (evaluation(9.0), False),
        (evaluation(9.0, prints="accuracy 9.0"), False),
        (evaluation(0.2254, prints="accuracy 0.225"), False),
        (evaluation(0.225, 1.07, prints="accuracy 1.07"), False),
        (evaluation(prints="accuracy 0.375"), False),
        (evaluation(prints="speed 0.375"), True),
    ],
    ids=[
        "count",
        "per cent",
        "doubled",
        "silent",
        "printed count",
        "few digits",
        "the loss",
        "by NumPy",
        "other words",
    ],
)
def test_what_is_printed_decides_where_the_results_do_not(theirs, agrees):
    assert (difference([evaluation(0.225, prints="accuracy 0.225")], [theirs]) is None) == agrees


def test_a_duration_that_is_like_a_result_is_not_compared():
    assert not difference([evaluation(0.53, prints="took 0.53 s")], [evaluation(0.53, prints="took 0.61 s")])


def test_a_date_and_a_duration_neither_hide_a_result_nor_pass_for_one():
    def logged(accuracy, seconds):
        return f"2020-01-01 00:00:01 accuracy {accuracy:.3f} after {seconds} s"

    ours = [evaluation(0.5), evaluation(0.62, prints=logged(0.62, 0.6))]
    assert not difference(ours, [evaluation(prints=logged(0.62, 1.8))])
    assert difference(ours[1:], [evaluation(prints=logged(0.646, 0.6))])


@pytest.mark.parametrize(("ours", "right", "wrong"), [("2.689", "2.689", "1.985"), ("0.9946", "0.995", "0.939")])
def test_a_perplexity_or_a_root_is_followed_into_a_restyled_line(ours, right, wrong):
    original = [evaluation(0.9892, prints=f"Test score: {ours}")]
    assert not difference(original, [evaluation(prints=f"test score = {right}")])
    assert difference(original, [evaluation(prints=f"test score = {wrong}")])


@pytest.mark.parametrize(
    ("change", "prints", "agrees"),
    [(np.tanh, "rmse 1.9731", True), (np.tanh, "rmse 1.9760", False), (np.flip, "rmse 1.9731", False)],
)
def test_an_array_may_be_processed_further_if_the_printed_outcome_agrees(change, prints, agrees):
    def predicting(numbers, line):
        return [Call(False, (), (Value("p", numbers.shape, numbers),), printed=(line,))]

    numbers = np.random.default_rng(0).normal(size=20)
    assert (difference(predicting(numbers, "rmse 1.9731"), predicting(change(numbers), prints)) is None) == agrees


@pytest.mark.parametrize(("step", "loss", "agrees"), [(5, 1.2646, False), (5, 1.1826, True), (4, 1.2646, True)])
def test_an_evaluation_that_is_printed_for_a_step_must_be_made_at_it(step, loss, agrees):
    ours, theirs = ([evaluation(b, prints=f"step {a} loss {b}")] for a, b in ((5, 1.1826), (step, loss)))
    for first, second in permutations([(ours, []), ([], theirs)]):
        assert (compare_moments(first, second, 0, 5) is None) == agrees


def test_the_nearest_rival_is_named():
    assert "gives 0.4," in difference([evaluation(0.48)], [evaluation(1.09, 0.4)]).detail


def test_the_same_examples_in_other_batches_agree_and_others_do_not():
    draw = np.random.default_rng(0)
    for _ in range(50):
        losses = draw.random(60)
        ours, theirs = draw.choice([7, 10, 25, 60], 2, replace=False)
        assert not difference(in_batches(losses, ours), in_batches(losses, theirs))
        assert difference(in_batches(losses, ours), in_batches(losses * 1.01, theirs))
        assert difference(in_batches(losses, 10), in_batches(losses[::-1].copy() + draw.normal(0, 0.1, 60), 10))


def test_a_number_is_found_however_it_is_formatted():
    draw = np.random.default_rng(0)
    for number in draw.normal(size=200) * 10.0 ** draw.integers(-4, 2, 200):
        for text in f"{number}", f"{number:.6f}", f"{number:.3e}", f"{number:.2%}", repr(np.float32(number)):
            assert any(Printout([evaluation(prints=f"conv2d_1 loss={text}, ok")]).find(number, 0)), text


def test_lines_are_passed_on_whole_and_as_a_terminal_shows_them(monkeypatch):
    for name in "stdout", "stderr":
        monkeypatch.setattr(sys, name, io.TextIOWrapper(io.BytesIO()))
    lines = []
    output.watch(lines.append)
    print("loss", 0.5, end="")
    print("1/2\r2/2", file=sys.stderr)
    print("\nend")
    assert lines == ["2/2", "loss 0.5", "end"]
