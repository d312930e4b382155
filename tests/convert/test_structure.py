"""Scripts of many shapes, and what becomes of code that cannot be converted."""

import os
import pickle
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.convert.rewrite import rewrite
from tfmigrate_sync.convert.rules import shapes
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job
from tfmigrate_sync.record.facts import Facts
from tfmigrate_sync.record.record import record

STYLES = Path(__file__).parents[1] / "fixtures" / "styles"

_FRAME = """\
import sys
import numpy as np
import tensorflow as tf
job, index = sys.argv[1], int(sys.argv[2])
cluster = tf.train.ClusterSpec({{"ps": ["localhost:2222"], "worker": ["localhost:2223", "localhost:2224"]}})
server = tf.train.Server(cluster, job_name=job, task_index=index)
if job == "ps":
    server.join()
{before}
with tf.device(tf.train.replica_device_setter(cluster=cluster)):
    x = tf.placeholder(tf.float32, [None])
    w = tf.Variable([1.0])
    loss = tf.reduce_mean(tf.square(w * x - 3))
    size = tf.reduce_sum(w * x)
    opt = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.1), 2)
    train = opt.minimize(loss, tf.train.get_or_create_global_step())
    init = tf.global_variables_initializer()
hooks = [opt.make_session_run_hook(index == 0)]
{hooks}
with tf.train.MonitoredTrainingSession(server.target, index == 0, hooks=hooks) as sess:
    for i in range(3):
        feed = {{x: [1.0, index]}}
        sess.run(train, feed)
{loop}
"""


def script(before="", hooks="", loop=""):
    before, hooks, loop = map(textwrap.dedent, (before, hooks, loop))
    return _FRAME.format(before=before, hooks=hooks, loop=textwrap.indent(loop, " " * 8))


def assert_lints(folder):
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select", "F", str(folder)]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout


@pytest.mark.parametrize("path", sorted(STYLES.glob("*.py")), ids=lambda path: path.stem)
def test_converts_a_script_in_each_style(path, convert_script):
    result = convert_script(path)
    result.assert_equal()
    assert_lints(result.script.parent)
    assert not [word for word in ("sess", "server", "TF_CONFIG", "ArgumentParser()\nargs") if word in result.text]


def test_what_the_chief_alone_assigns_reaches_the_other_mirrored_workers(convert_script):
    text = script(
        loop="""
            if index == 0:
                sess.run(slow_down)
                sess.run(shrink)
        """
    ).replace("    opt =", "    rate = tf.Variable(0.1, trainable=False)\n    opt =")
    assigning = "    slow_down, shrink = rate.assign(rate / 2), w.assign(w / 3)\n    init ="
    result = convert_script(text.replace("Optimizer(0.1)", "Optimizer(rate)").replace("    init =", assigning))
    assert result.converted.target.strategy == "MultiWorkerMirroredStrategy"
    result.assert_equal()


def test_remarks_name_the_lines_of_a_function_that_was_cut_in_two(convert_script):
    path = Path(__file__).with_name("fixtures") / "scripts" / "session_first.py"
    text = path.read_text().replace("net.train(4)", "net.train(4)\n    print(tf.get_session_handle)")
    assert [line for line, _ in convert_script(text).left] == [text.count("\n")]


@pytest.mark.slow
def test_names_the_line_of_a_session_whose_arguments_build_tensors(convert_script):
    text = (Path(__file__).parents[1] / "verify" / "fixtures" / "regression" / "legacy.py").read_text()
    opening = "tf.train.MonitoredTrainingSession(server.target, FLAGS.task_index == 0"
    hooked = f"""class Printer(tf.train.SessionRunHook):
    def __init__(self, tensor):
        self.tensor = tensor
    def end(self, session):
        print(session.run(self.tensor, {{x: np.ones([1, 3])}}))
sess = {opening}, hooks=[Printer(tf.sqrt(loss))])
with sess:"""
    text = text.replace(f"with {opening}) as sess:", hooked)
    line = text[: text.index(opening)].count("\n") + 1
    assert [at for at, message in convert_script(text).left if "on a line before" in message] == [line]


def test_lists_what_it_cannot_convert_on_lines_that_never_ran(convert_script):
    text = script(
        before="""
            def evaluate(session, tensor):
                return session.run(tensor)  # left
            def never_mentioned(session, tensor):
                return session.run(tensor)
            evaluators = [evaluate]
        """,
        loop="""
            if i == 100:
                sess.run(init)  # left
            if i == 100 and index == 0:
                sess.run(w.assign([0.0]))  # announced
            if i == 100:
                sess.run(w.assign_add([1.0]))  # left
            if i == 100:
                sess.run(tf.train.AdamOptimizer().minimize(loss), feed)  # left
            if i == 100:
                sess.run_step_fn(print)  # left
            if i == 100:
                sess.run(w.assign([float(index)]))  # announced
            if i == 100:
                mine = sess.run(loss, feed)
                w.load([mine], sess)  # announced
                if mine < 1:
                    sess.run(w.assign([0.0]))  # announced
            if i == 100:
                sess.run(w.assign(w * 0.5))  # left
            if i == 100:
                sess.run(w.assign([0.5**i]))
            print(sess.run(sorted([loss, size], key=id)[i % 2], feed))  # left
        """,
    )
    marked = {number for number, line in enumerate(text.split("\n"), 1) if line.endswith("# left")}
    result = convert_script(text)
    assert {line for line, _ in result.left} == marked
    assert ["announcements.assign(" in line for line in result.text.split("\n") if "# announced" in line] == [True] * 4


def test_a_worker_that_only_watches_makes_the_target_parameter_servers(convert_script):
    text = script().replace("sess.run(train, feed)", "sess.run(train if index == 0 else loss, feed)")
    assert convert_script(text).converted.target.strategy == "ParameterServerStrategy"


def test_workers_whose_rates_drift_apart_after_the_window_fail_clearly(convert_script, run_script):
    text = script().replace("range(3)", "range(30)").replace("(0.1), 2", "(rate), 2")
    text = text.replace("    opt = ", "    rate = tf.placeholder(tf.float32, [])\n    opt = ")
    text = text.replace("index]}", "index], rate: 0.01 * (1 + index * (i > 25))}")
    failure = run_script(convert_script(text).script, workers=2).failure
    assert "different learning rates" in failure.summary + failure.details


def test_spells_out_old_habits_and_keeps_what_other_arguments_need(convert_script):
    result = convert_script(
        script(
            before="""
                import collections, pickle, time
                import time
                from collections import Mapping, OrderedDict
                def describe():
                    unused = 1
                    pickle.dump([round(2.5)], open("kept%d" % index, "w"))
                    assert pickle.load(open("kept%d" % index)) == [3.0] and time.clock() >= 0
                    assert isinstance([], collections.Iterable) and isinstance(OrderedDict(), Mapping)
                    print "x".decode("ascii"), np.zeros(1).tostring()
                    assert len(np.array([[1], [2, 3]])) == 2
                describe()
            """,
            hooks="""
                if len(sys.argv) > 3:
                    hooks.append(tf.train.StopAtStepHook(last_step=2))
            """,
            loop="""
                print sess.run([loss, size][:-1], feed), float(sess.run(w))
                assert sess.run(train, feed) == 2 * i + 2
            """,
        )
    )
    result.assert_equal()
    assert_lints(result.script.parent)
    assert "hooks.append(" in result.text


def test_gives_the_same_bytes_whatever_the_hash_seed(launcher, tmp_path):
    plan = plan_job(Job(STYLES / "shared_helper.py"))
    facts = record(launcher, plan, Code(plan.program).api_names(), tmp_path)
    program = """if True:
        import pickle, sys
        from tfmigrate_sync.convert.code import Code
        from tfmigrate_sync.convert.rewrite import rewrite
        plan, facts = pickle.load(sys.stdin.buffer)
        print(rewrite(plan, Code(plan.program), facts).files)
    """
    given = pickle.dumps((plan, facts))
    environments = [os.environ | {"PYTHONHASHSEED": seed} for seed in "123"]
    assert (
        len({subprocess.check_output([sys.executable, "-c", program], input=given, env=e) for e in environments}) == 1
    )


def test_a_rule_that_breaks_is_a_refusal_with_the_line(write_script, monkeypatch):
    def apply(conversion):
        node = next(call for call in conversion.calls() if conversion.code.api(call) == "placeholder")
        return node.args[5]

    monkeypatch.setattr(shapes, "apply", apply)
    monkeypatch.setattr("tfmigrate_sync.convert.rewrite.all_rules", lambda: [shapes])
    plan = plan_job(Job(write_script(script())))
    with pytest.raises(Refusal, match="cannot handle this code") as refused:
        rewrite(plan, Code(plan.program), Facts())
    assert refused.value.location.line == 11
