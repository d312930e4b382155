"""ParameterServerStrategy output trains as its original did."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tfmigrate_sync.convert.bundle import bundle
from tfmigrate_sync.convert.output import write_folder
from tfmigrate_sync.verify import verify

FIXTURES = Path(__file__).parents[1] / "fixtures"
SCRIPTS = FIXTURES / "scripts"
CASES = Path(__file__).parents[2] / "fixtures" / "cases"
SUPPORT = {"cluster.start", "loops.Loop", "steps.step", "steps.Model", "weights.variable"}
SUPPORT |= {"optimizers.Synchronous", "optimizers.GradientDescent", "optimizers.Adam", "loops.StopAtStep"}


@pytest.fixture
def run_on_support(run_script, write_script, tmp_path):
    """Runs a script that is written for the support modules, and returns what it printed."""
    write_folder(tmp_path / "job", bundle(SUPPORT, has_servers=True))
    return lambda text, **counts: run_script(write_script(text, "job/train.py"), **counts).succeeded().said("chief 0")


@pytest.mark.parametrize("name", ["embedding", "slim_batch_norm"])
@pytest.mark.slow
def test_a_synchronous_script_keeps_the_old_releases_numbers(name, convert_script, run_script):
    case = json.loads((CASES / name / "case.json").read_text())
    result = convert_script(CASES / name / "train.py", strategy="ps")
    last = case["runs"][-1]
    output = run_script(result.script, *last["args"], ps=2).succeeded().output
    printed = [float(number) for number in re.search("RESULT (.*)", output)[1].split()]
    assert printed == pytest.approx(last["result"], rel=1e-4, abs=1e-4)


def test_gradients_that_the_workers_cannot_share_evenly_take_servers(convert_script):
    result = convert_script((SCRIPTS / "more_gradients.py").read_text().replace("aggregate=4", "aggregate=3"))
    assert result.converted.target.reason == "each update takes 3 gradients from 2 workers"
    result.assert_equal()


def test_a_master_job_becomes_the_first_worker(convert_script):
    convert_script(SCRIPTS / "master_job.py", strategy="ps").assert_equal()


def test_the_other_value_of_a_flag_that_chose_the_kind_of_training_is_an_error(convert_script, run_script):
    result = convert_script(Path(__file__).parents[3] / "recipes" / "sync_and_async" / "train.py", "--load_ms=0")
    failure = run_script(result.script, "--mode=sync").failure
    assert "trains asynchronously, and these arguments ask for synchronous training" in str(failure)


@pytest.mark.slow
def test_partitioned_variables_resume_from_the_originals_checkpoint(convert_script, run_script, tmp_path):
    result = convert_script(FIXTURES / "partitions" / "before.py", strategy="ps")
    run_script(result.job.script).succeeded()
    shutil.copytree(tmp_path / "logs", tmp_path / "first")

    def losses(script):
        """Of two runs, so that the second reads what the first wrote."""
        shutil.rmtree(tmp_path / "logs")
        shutil.copytree(tmp_path / "first", tmp_path / "logs")
        runs = [run_script(each, ps=2).succeeded() for each in (script, result.job.script)]
        return sorted(float(line) for ran in runs for _, line in ran.lines if re.fullmatch(r"[\d.]+", line))

    expected = losses(result.job.script)
    assert len(expected) == 16
    assert losses(result.script) == pytest.approx(expected, rel=1e-4)


def test_each_worker_has_its_own_modules_flags_and_random_state(run_on_support, write_script):
    write_script("from . import state\n\ndef draw():\n    return state.seen", "job/data/__init__.py")
    write_script(
        "from absl import flags\n\nflags.DEFINE_integer('size', 10, '')\nseen = []\nclass Box: ...", "job/data/state.py"
    )
    said = run_on_support(
        """
        import pickle, random
        import numpy as np
        import tensorflow as tf
        from absl import app, flags
        from tf2_support import cluster, loops

        cluster.start(tf.distribute.ParameterServerStrategy, workers=3, ps=1)
        import data

        class Own: ...

        def main(_):
            from data.state import seen

            flags.FLAGS.size += cluster.task_index
            np.random.seed(cluster.task_index)
            random.seed(cluster.task_index)
            seen.append(cluster.task_index)
            with loops.Loop():  # all have seeded by now
                for kind in Own, data.state.Box:
                    assert type(pickle.loads(pickle.dumps(kind()))) is kind
                print(data.draw(), flags.FLAGS.size, np.random.randint(1000), random.randrange(1000))

        app.run(main)
        """,
        workers=3,
    )
    assert sorted(said) == ["[0] 10 684 864", "[1] 11 37 137", "[2] 12 168 978"]


def test_variables_go_to_the_servers_in_turn_with_their_state_beside_them(run_on_support):
    said = run_on_support(
        """
        import tensorflow as tf
        from tf2_support import cluster, optimizers, weights

        cluster.start(tf.distribute.ParameterServerStrategy, workers=1, ps=2)
        for variable in [weights.variable(0.0) for _ in range(3)]:
            places = [variable, *optimizers.Adam().state_of(variable).values()]
            print(*{each.device.replace("/replica:0", "").partition("/device")[0] for each in places})
        """,
        ps=2,
        workers=1,
    )
    assert said == ["/job:ps/task:0", "/job:ps/task:1", "/job:ps/task:0"]


def test_values_of_every_type_and_size_reach_a_step_and_return_unchanged(run_on_support):
    said = run_on_support(
        """
        import numpy as np
        import tensorflow as tf
        from tf2_support import cluster, steps, weights

        cluster.start(tf.distribute.ParameterServerStrategy, workers=1, ps=2)
        starts = [np.int64(-(2**62) - 1), np.float64([np.nan, 1e-310]), np.int32([[-1]]), np.float16(3), np.bool_(True)]
        variables = [weights.variable(start) for start in starts]

        @steps.step
        def echo(first, second):
            return {"first": first, "none": None, "rest": (second, *variables)}

        sizes = [np.arange(size, dtype="f") for size in (2, 3, 0, 2**18)]
        for value in *starts, *sizes, b"a", np.array([b"a\\0", b""], object):
            got = echo(value, np.float32(1e-42))
            assert got["none"] is None
            for returned, given in zip([got["first"], *got["rest"]], [value, np.float32(1e-42), *starts], strict=True):
                assert type(returned) is type(given), (returned, given)
                np.testing.assert_array_equal(returned, given, strict=True)
                assert not isinstance(returned, np.ndarray) or returned.flags.writeable
        print("unchanged")
        """,
        ps=2,
        workers=1,
    )
    assert said == ["unchanged"]


COUNTING = """
    import time
    import tensorflow as tf
    from tf2_support import cluster, loops, optimizers, steps, weights

    cluster.start(tf.distribute.ParameterServerStrategy, workers=3, ps=2, synchronous=True)
    table, step = weights.variable([[0.0], [0.0], [0.0]]), weights.variable(0, name="global_step", trainable=False)
    bias = weights.variable(0.0)
    optimizer = optimizers.Synchronous(optimizers.Adam(1.0))

    @steps.Model
    def model():
        optimizer.minimize(-tf.reduce_sum(tf.gather(table, [cluster.task_index])) - bias, step)

    train, read_step = steps.step(lambda: model()), steps.step(lambda: step + 0)
    model.build()
    with loops.Loop([loops.StopAtStep(last_step=4)]) as loop:
        while cluster.task_index == 2 and {look} < 4:
            time.sleep(0.05)
        while cluster.task_index < 2 and not loop.should_stop():
            train()
    print(step.numpy(), *("%.2f" % each for each in [*table.numpy().flat, bias.numpy()]))
"""


@pytest.mark.parametrize("look", ["step.numpy()", "read_step()"])
def test_a_worker_that_only_watches_the_step_is_not_waited_for(look, run_on_support):
    assert run_on_support(COUNTING.format(look=look), ps=2, workers=3) == ["4 4.00 4.00 0.00 4.00"] * 3


def test_verify_sees_what_a_scheduled_step_is_fed_and_returns(convert_script, launcher):
    text = (CASES / "async_momentum" / "train.py").read_text()
    result = convert_script(text.replace("sess.run(train,", "_, last_loss = sess.run([train, loss],"))
    result.script.write_text(result.text.replace("return outputs.loss", "return 2 * outputs.loss"))
    verdict = verify(launcher, result.job, result.script)
    assert verdict.difference.subject.startswith("result")
    assert verdict.coverage.inputs >= 2


# Worker 2's one step begins before the others compute, and is held up inside TensorFlow until the chief has finished.
HELD_UP = """
    import sys, threading
    import tensorflow as tf
    from tf2_support import cluster, loops, optimizers, steps, weights

    cluster.start(tf.distribute.ParameterServerStrategy, workers=3, ps=1, synchronous={synchronous})
    has_begun, may_end = vars(sys).setdefault("gates", (threading.Event(), threading.Event()))
    w, step = weights.variable(0.0), weights.variable(0, trainable=False)
    optimizer = {optimizer}

    @steps.Model
    def model():
        slope = tf.constant(10.0**cluster.task_index)
        if cluster.task_index < 2:
            slope *= tf.cast(tf.numpy_function(has_begun.wait, [], tf.bool), tf.float32)
        if cluster.task_index == 2:
            slope *= tf.cast(tf.numpy_function(lambda: has_begun.set() or may_end.wait(), [], tf.bool), tf.float32)
        optimizer.minimize(-tf.reshape(slope, []) * w, step)

    @steps.step
    def train():
        model()

    model.build()
    with loops.Loop():
        for _ in range(1 if cluster.task_index == 2 else 4):
            train()
        if cluster.task_index == 0:
            may_end.set()
    print(w.numpy(), step.numpy())
"""


def test_asynchronous_steps_overlap(run_on_support):
    script = HELD_UP.format(synchronous=False, optimizer="optimizers.GradientDescent(1.0)")
    assert "144.0 9" in run_on_support(script, workers=3)


def test_backup_workers_are_not_waited_for_and_their_stale_gradients_are_dropped(run_on_support):
    optimizer = 'optimizers.Synchronous(optimizers.GradientDescent(1.0), "MEAN", 2)'
    assert run_on_support(HELD_UP.format(synchronous=True, optimizer=optimizer), workers=3) == ["22.0 4"] * 3
