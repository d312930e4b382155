"""Real clusters. VERIFY_MUTANTS=all plants every mutation, in place of a seeded sample."""

import json
import os
import random
import re

import pytest

from tests.verify.mutations import FIXTURES, MUTATIONS, verify_pair
from tfmigrate_sync.cli.verify import report
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.verify import case, export, referee, verify, wording

SGD = "tf.train.GradientDescentOptimizer(0.1)"
SAMPLE = MUTATIONS if os.environ.get("VERIFY_MUTANTS") == "all" else random.Random(0).sample(MUTATIONS, 8)


def test_a_conversion_with_its_own_optimizer_agrees_to_the_end(launcher, tmp_path, capsys):
    verdict = verify_pair(launcher, tmp_path, "rmsprop")
    assert report(verdict) == 0
    assert capsys.readouterr().out.splitlines() == [
        "equal: all 12 updates on 2 workers, to within rounding",
        "  compared: 4 weights, 8 optimizer variables, 1 other variable, 48 fed arrays, 4 results",
        f"  not always found: {', '.join(f'Sum{n} at legacy.py:37' for n in ('', '_1', '_2', '_3'))}",
    ]
    assert json.loads(export.as_json(verdict))["coverage"]["weights"] == ["hidden/b", "hidden/w", "out/b", "out/w"]


def test_the_report_follows_the_loss_of_both_up_to_a_difference(launcher, tmp_path):
    verdict = verify_pair(
        launcher,
        tmp_path,
        "joined",
        "* scale, table) - 1",
        "* scale, table) - 1 - tf.cast(optimizer.iterations // 2, 'float32')",
    )
    ours, theirs = (list(verdict.coverage.result_curves[side].values()) for side in ("original", "conversion"))
    assert len(ours) == verdict.difference.step == 3
    assert theirs[:2] == pytest.approx(ours[:2]) and theirs[2] != pytest.approx(ours[2])
    assert "Result of each step" in export.as_html(verdict)


def test_a_long_unseeded_script_is_cut_short_and_its_ending_compared(launcher, tmp_path):
    verdict = verify_pair(launcher, tmp_path, "classifier", steps=6)
    coverage = verdict.coverage
    assert (verdict.word, coverage.updates, coverage.complete) == ("equal", 6, False)
    # On each worker: six losses, three evaluations, one after the cut, and the final one.
    assert coverage.results == 2 * (6 + 3 + 1 + 1)
    assert coverage.statistics == {"global_step", "w3/ExponentialMovingAverage"}
    assert coverage.notes == ["The learning rate changes after step 500; --steps 502 would cover that."]
    assert coverage.never_ran == {tmp_path / "native.py": [(53, 53)]}


@pytest.mark.parametrize(
    ("pair", "updates"), [("pipeline", 4), ("batch_norm", 10), ("uneven", 11), ("momentum", 15), ("sampled", 3)]
)
def test_right_conversions_raise_no_alarm(launcher, tmp_path, pair, updates):
    verdict = verify_pair(launcher, tmp_path, pair)
    assert (verdict.word, verdict.coverage.updates, verdict.coverage.complete) == ("equal", updates, True), verdict


@pytest.mark.parametrize(
    ("pair", "headline", "state"),
    [
        ("asynchronous", "all 8 updates on 2 workers in one fixed order", 8),
        ("backup", "all 4 updates on 3 workers in one fixed order", 0),
        ("joined", "all 4 updates on 2 workers", 2),
        ("convolution", "all 6 updates on 2 workers", 6),
        ("fine_tuning", "all 4 updates on 2 workers", 2),
        ("twins", "all 6 updates on 2 workers", 0),
    ],
)
def test_conversions_by_hand_agree_under_both_strategies(launcher, tmp_path, pair, headline, state):
    verdict = verify_pair(launcher, tmp_path, pair)
    assert (verdict.word, wording.headline(verdict)) == ("equal", f"{headline}, to within rounding"), verdict
    assert len(verdict.coverage.optimizer_state) == state


@pytest.mark.parametrize(
    ("pair", "in_original", "says"),
    [
        ("regression", ("optimizer = tf.train.Sync", "# "), "trains asynchronously"),
        ("regression", ("optimizer, len(workers)", "optimizer, 1"), "the first 1 gradients of 2"),
        (
            "asynchronous",
            ("tf.train.AdamOptimizer(0.01, beta1=0.8)", "tf.train.SyncReplicasOptimizer(tf.train.AdamOptimizer(), 2)"),
            "the conversion is asynchronous",
        ),
        (
            "backup",
            ("tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.1), 2, 3)", SGD),
            "is synchronous",
        ),
    ],
    ids=["mirrored for asynchronous", "mirrored for backup workers", "steps not joined", "steps joined"],
)
def test_another_way_of_training_is_a_difference(launcher, tmp_path, capsys, pair, in_original, says):
    assert report(verify_pair(launcher, tmp_path, pair, in_original=in_original)) == 1
    said = capsys.readouterr().out
    assert said.startswith("different: way of training") and says in said


@pytest.mark.slow
def test_a_tipped_tie_must_go_away_when_the_weights_are_nudged(launcher, tmp_path):
    tie = verify_pair(launcher, tmp_path, "tie")
    assert tie.word == "equal" and tie.coverage.notes[0].startswith("Rounding tipped a tie at step 1.")
    # As small, as aimless and as rare: a few ReLUs are shut at one step.
    fault = verify_pair(
        launcher, tmp_path, "tie", "rows, w) + 1e-12", "rows, w) - 99.0 * (_ == 1) * np.eye(40, 8, -32)"
    )
    assert (fault.word, fault.difference.step) == ("different", 2), fault


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pair", "edit", "steps", "word"),
    [
        ("uneven", (), 20, "equal"),
        ("asynchronous", (), 20, "equal"),
        ("backup", (), 3, "equal"),
        ("regression", ("range(4)", "range(3)"), 20, "different"),
        ("regression", ("range(4)", "range(5)"), 20, "different"),
    ],
)
def test_programs_that_compute_in_turn_reach_their_ends(launcher, tmp_path, monkeypatch, pair, edit, steps, word):
    monkeypatch.setattr(referee, "LARGE_MODEL", 0)
    assert verify_pair(launcher, tmp_path, pair, *edit, steps=steps).word == word


@pytest.mark.slow
def test_a_weight_that_only_rounding_moves_is_not_trained(launcher, tmp_path):
    """The offset's gradient is zero in the original, and all but zero in the conversion."""
    verdict = verify_pair(
        launcher, tmp_path, "regression", "+ offset", "+ 1e-9 * offset", 4, ("+ offset", "+ 0 * offset")
    )
    assert verdict.word == "equal", verdict


@pytest.mark.parametrize(
    ("right", "other"),
    [
        ("", ""),
        ("tf.random.normal([1], 1.0, 0.5)", "np.random.normal(1.0, 0.5, [1]).astype('float32')"),
        ("gain = ", "tf.random.normal([1]); gain = "),
    ],
    ids=["the same draws", "by NumPy", "after a spare draw"],
)
def test_a_few_initial_values_from_other_draws_are_no_difference(launcher, tmp_path, right, other):
    verdict = verify_pair(launcher, tmp_path, "line", right, other)
    assert verdict.word == "equal", verdict
    assert any("gain has too few" in note for note in verdict.coverage.notes) == bool(right)


@pytest.mark.slow
def test_layers_of_one_shape_may_be_made_in_another_order(launcher, tmp_path):
    """Keras then gives each the name that the other has in the original."""
    making = (
        'first, last = layers.Dense(6, "tanh", kernel_initializer=start), layers.Dense(6, kernel_initializer=start)'
    )
    reverse = """last, first = layers.Dense(6), layers.Dense(6, "tanh")
    last.build([None, 6]), first.build([None, 6])"""
    verdict = verify_pair(launcher, tmp_path, "twins", making, reverse, 3)
    assert verdict.word == "equal" and "in another order: dense/kernel, dense_1/kernel" in verdict.coverage.notes[-1]


@pytest.mark.slow
def test_a_crash_in_a_workers_thread_is_named(launcher, tmp_path):
    verdict = verify_pair(launcher, tmp_path, "backup", "np.mean(", "np.maen(")
    assert verdict.word == "not comparable" and "maen" in verdict.reason and "native.py" in verdict.reason


@pytest.mark.slow
def test_layers_may_share_a_seed_where_the_originals_do(launcher, tmp_path):
    seeded = "x, 6, tf.tanh), 0.2, training=training)\n    errors = tf.reduce_sum(tf.layers.dense(hidden, 6"
    start = ", kernel_initializer=tf.glorot_uniform_initializer(seed=3)"
    ours = seeded, seeded.replace("tf.tanh", "tf.tanh" + start) + start
    verdict = verify_pair(
        launcher, tmp_path, "twins", '"glorot_uniform"', "keras.initializers.GlorotUniform(3)", 2, ours
    )
    assert verdict.word == "equal", verdict


@pytest.mark.slow
@pytest.mark.parametrize(("loop", "word"), [("tf.range", "not comparable"), ("range", "different")])
def test_several_updates_in_one_call_are_named(launcher, tmp_path, capsys, loop, word):
    several = f"for _ in {loop}(3):\n        strategy.run(step, (x,))"
    verdict = verify_pair(launcher, tmp_path, "twins", "return strategy.run(step, (x,))", several)
    report(verdict)
    assert verdict.word == word and re.search("several updates|one update in each call", capsys.readouterr().out)


@pytest.mark.slow
@pytest.mark.parametrize(("data", "word"), [("held_out", "equal"), ("rows", "different")])
def test_the_evaluation_after_a_long_fit_is_compared(launcher, write_script, tmp_path, data, word):
    native = (
        (FIXTURES / "twins" / "fit.py").read_text().replace("evaluate(held_out, held_out", f"evaluate({data}, {data}")
    )
    verdict = verify(launcher, Job(FIXTURES / "twins" / "legacy.py"), write_script(native), 3, cwd=tmp_path)
    assert (verdict.word, verdict.coverage.updates) == (word, 3), verdict


@pytest.mark.slow
def test_a_conversion_may_switch_to_keras_2(launcher, tmp_path):
    switched = """import os
os.environ["TF_USE_LEGACY_KERAS"] = "1"
import tensorflow as tf
from tensorflow.keras.optimizers import SGD
assert SGD.__module__.startswith("tf_keras")"""
    assert verify_pair(launcher, tmp_path, "regression", "import tensorflow as tf", switched).word == "equal"


@pytest.mark.parametrize("mutation", SAMPLE, ids=str)
def test_a_planted_mistake_is_found_at_its_step(launcher, tmp_path, capsys, mutation):
    verdict = verify_pair(launcher, tmp_path, mutation.pair, mutation.right, mutation.wrong)
    assert report(verdict) == 1
    said = capsys.readouterr().out
    assert verdict.difference.step == mutation.step
    assert mutation.says in said and "equal" not in said


@pytest.mark.parametrize(("ours", "theirs", "says"), [(4, 5, "goes on after 4"), (5, 4, "stops after 4")])
def test_stopping_at_the_very_end_of_the_window_counts(launcher, tmp_path, ours, theirs, says):
    loops = "range(4)", f"range({theirs})"
    verdict = verify_pair(launcher, tmp_path, "regression", *loops, steps=4, in_original=("range(4)", f"range({ours})"))
    assert verdict.word == "different" and says in verdict.difference.detail


@pytest.mark.parametrize(
    ("in_original", "in_conversion", "reason"),
    [
        (("- 3)", "- np.nan)"), ("- 3)", "- np.nan)"), "NaN or infinite at step 1"),
        (("range(4)", "range(0)"), ("range(4)", "range(0)"), "the original made no update"),
        (("(0.1)", "(0.0)"), ("0.1 *", "0.0 *"), "too small to tell"),
        (("", ""), ("range(4)", "range(0)"), "the conversion made no update"),
        (("", ""), ('"float32"))', '"float32"))\n1 / 0'), "native.py:25: ZeroDivisionError"),
        (("data.randn(5, 3)", "data.randn(5 + 0 // (2 - _), 3)"), ("", ""), "the original failed"),
    ],
    ids=["nan", "no steps", "no change", "idle conversion", "late crash", "crash"],
)
def test_having_established_nothing_is_never_equal(launcher, tmp_path, capsys, in_original, in_conversion, reason):
    assert report(verify_pair(launcher, tmp_path, "regression", *in_conversion, in_original=in_original)) == 3
    said = capsys.readouterr().out
    assert said.startswith("not comparable: ") and reason in said and "equal" not in said.replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("original", "converted", "message"),
    [
        ("native.py", "legacy.py", "comes first"),
        ("legacy.py", "legacy.py", "uses a strategy"),
        ("legacy.py", "no.py", "no.py"),
    ],
)
def test_the_wrong_files_are_refused(launcher, original, converted, message):
    with pytest.raises(Refusal, match=message):
        verify(launcher, Job(FIXTURES / "regression" / original), FIXTURES / "regression" / converted)


def test_an_evaluation_with_unused_gradients_is_no_step(launcher, tmp_path):
    """The window ends with the script, so one more step would be a difference. The real one is a nested function."""
    ending = """"float32"))
tf.function(lambda x: (strategy.run(gradients_only, (x,)), x)[1], autograph=False)(tf.ones([5, 3]))"""
    definitions = """def gradients_only(x):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.square(slope * x))
    return tape.gradient(loss, slope)


@tf.function(autograph=False)
def gradients(x):"""
    source = (FIXTURES / "regression" / "native.py").read_text()
    source = source.replace("def gradients(x):", definitions).replace('"float32"))', ending)
    (tmp_path / "nested.py").write_text(source)
    verdict = verify(launcher, Job(FIXTURES / "regression" / "legacy.py"), tmp_path / "nested.py", 4, cwd=tmp_path)
    assert (verdict.word, verdict.coverage.complete) == ("equal", True), verdict


def test_an_ending_that_never_returns_is_stopped(launcher, tmp_path, monkeypatch):
    monkeypatch.setattr(case, "EPILOGUE", 0)
    ending = '"float32"))', '"float32"))\nwhile True: pass'
    verdict = verify_pair(launcher, tmp_path, "regression", *ending, steps=2)
    assert verdict.word == "equal" and "was stopped" in verdict.coverage.notes[0]


def test_a_crash_after_the_cut_counts_if_the_original_has_none(launcher, tmp_path):
    verdict = verify_pair(launcher, tmp_path, "regression", '"float32"))', '"float32"))\n1 / 0', steps=2)
    assert verdict.word == "not comparable" and "ZeroDivisionError" in verdict.reason
