"""What the two programs do to their weights after the last update."""

import pytest

from tests.verify.mutations import verify_pair

LAST_LINES = {
    "regression": ("{x: data.randn(5, 3)})", '"float32"))'),
    "joined": ("9)})[1])", "print(losses)"),
}
UNFREEZE = "\n    sess.graph._unsafe_unfinalize()\n    "
BY_CHIEF = f"{UNFREEZE}if FLAGS.task_index == 0: sess.run(slope.assign(slope / 2))"
IN_A_COPY = """
with tf.Graph().as_default(), tf.Session() as other:
    other.run(tf.Variable([1.0, 2.0, 3.0], name="slope").initializer)"""


def verify_endings(launcher, folder, ours, theirs, pair="regression", steps=20):
    original, conversion = LAST_LINES[pair]
    return verify_pair(
        launcher, folder, pair, conversion, f"{conversion}\n{theirs}", steps, (original, original + ours)
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "steps", "says"),
    [
        (BY_CHIEF, "", 2, "the original changes it"),
        pytest.param(BY_CHIEF, "slope.assign(slope / 2.001)", 20, "in other ways", marks=pytest.mark.slow),
        pytest.param(IN_A_COPY, "slope.assign([1.0, 2.0, 4.0])", 20, "the conversion changes", marks=pytest.mark.slow),
    ],
    ids=["lost", "another", "not the copy's"],
)
def test_other_last_weights_are_a_difference(launcher, tmp_path, ours, theirs, steps, says):
    verdict = verify_endings(launcher, tmp_path, ours, theirs, steps=steps)
    assert verdict.word == "different", verdict
    assert (verdict.difference.subject, verdict.difference.step) == ("slope", min(steps, 4))
    assert says in verdict.difference.detail


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (BY_CHIEF, "slope.assign(slope / 2)"),
        pytest.param(
            BY_CHIEF,
            "if strategy.cluster_resolver.task_id == 0: slope.values[0].assign(slope / 2)",
            marks=pytest.mark.slow,
        ),
        pytest.param("", "kept = slope.numpy(); slope.assign(0 * slope); slope.assign(kept)", marks=pytest.mark.slow),
        pytest.param(IN_A_COPY, "", marks=pytest.mark.slow),
        pytest.param(IN_A_COPY, "slope.assign([1.0, 2.0, 3.0])", marks=pytest.mark.slow),
    ],
    ids=["on all", "on the chief", "swapped back", "a copy alone", "in place of a copy"],
)
def test_the_same_last_weights_are_none(launcher, tmp_path, ours, theirs):
    verdict = verify_endings(launcher, tmp_path, ours, theirs)
    assert verdict.word == "equal", verdict


@pytest.mark.parametrize(("bound", "word"), [(1.0, "equal"), pytest.param(1.01, "different", marks=pytest.mark.slow)])
def test_a_step_may_include_what_the_original_assigns_after_it(launcher, tmp_path, bound, word):
    last = LAST_LINES["regression"][0]
    clipping = last, f"{last}; sess.graph._unsafe_unfinalize(); sess.run(slope.assign(tf.minimum(slope, 1.0)))"
    update = "variable.assign_sub(0.1 * gradient)"
    fused = f"{update}\n    slope.assign(tf.minimum(slope, {bound}))"
    verdict = verify_pair(launcher, tmp_path, "regression", update, fused, in_original=clipping)
    assert verdict.word == word, verdict
