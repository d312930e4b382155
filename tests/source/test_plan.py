"""Counts, refusals and entry files."""

import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job

FLAGS = """\
import tensorflow as tf
tf.app.flags.DEFINE_string("job", "", "")
tf.app.flags.DEFINE_integer("task", 0, "")
tf.app.flags.DEFINE_string("ps", "", "")
tf.app.flags.DEFINE_string("workers", "", "")
tf.app.flags.DEFINE_boolean("remote", False, "")
FLAGS = tf.app.flags.FLAGS
"""
SERVER = "server = tf.train.Server(cluster, FLAGS.job, FLAGS.task)\n"
FREE = FLAGS + 'cluster = tf.train.ClusterSpec({"ps": FLAGS.ps.split(","), "worker": FLAGS.workers.split(",")})\n'
LISTED = 'PS = ["a:1"]\nWORKERS = ["b:1", "c:1"]\ncluster = tf.train.ClusterSpec({"ps": PS, "worker": WORKERS})\n'
FIXED = FLAGS + LISTED
SESSION = "tf.train.MonitoredTrainingSession(server.target)\n"


@pytest.fixture
def plan(write_script):
    return lambda text, *arguments, **counts: plan_job(Job(write_script(text), arguments, **counts))


def tasks_of(plan):
    cluster = {job: [f"{job}{index}:1" for index in range(count)] for job, count in plan.counts.items()}
    return {f"{task.job} {task.index}": task for task in plan.tasks(cluster)}


def test_flags_follow_the_users_own_arguments(plan):
    made = pickle.loads(pickle.dumps(plan(FREE + SERVER, "--rate", "1 2", "--workers=x:1,y:1,z:1")))
    assert (made.kind, made.counts, made.fixed_counts) == ("legacy", {"ps": 1, "worker": 3}, False)
    assert made.own_arguments == ("--rate", "1 2")
    hosts = ("--ps=ps0:1", "--workers=worker0:1,worker1:1,worker2:1")
    assert tasks_of(made)["worker 2"].arguments == ("--rate", "1 2", "--job=worker", "--task=2", *hosts)
    assert [(each.name, each.meaning, each.job, each.defined_at.line, each.in_workers) for each in made.inputs] == [
        ("job", "job", None, 2, ("worker",) * 3),
        ("task", "index", None, 3, (0, 1, 2)),
        ("ps", "hosts", "ps", 4, ()),
        ("workers", "hosts", "worker", 5, ()),
    ]


def test_more_servers_than_the_script_lists_are_honoured(plan):
    made = plan(FIXED + SERVER, ps=3)
    assert (made.counts, made.fixed_counts) == ({"ps": 3, "worker": 2}, True)
    assert tasks_of(made)["ps 2"].arguments == ("--job=ps", "--task=2")


def test_a_strategy_script_takes_any_count_whatever_it_lists(plan):
    made = plan(
        """
        import json, os, tensorflow as tf
        os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 0}})
        tf.distribute.MultiWorkerMirroredStrategy()
        """,
        ps=1,
        workers=3,
    )
    assert (made.kind, made.counts) == ("mirrored", {"worker": 3})
    assert '"task": {"type": "worker", "index": 2}' in tasks_of(made)["worker 2"].environment["TF_CONFIG"]


BY_NAME = FIXED + "import socket\nserver = tf.train.Server(cluster, FLAGS.job, WORKERS.index(socket.gethostname()))\n"
IN_A_FILE = FLAGS + "import yaml\ncluster = yaml.safe_load(open('hosts.yaml'))\n" + SERVER
DEAF = FIXED + "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--role', default='ps')\n"
DEAF += "tf.train.Server(cluster, parser.parse_args([]).role, FLAGS.task)"
BY_POSITION = "import sys, tensorflow as tf\n" + LISTED + "tf.train.Server(cluster, sys.argv[2], int(sys.argv[3]))\n"


@pytest.mark.parametrize(
    ("text", "arguments", "counts", "line", "message"),
    [
        (FREE + SERVER, [], {"workers": 0}, None, "at least one worker"),
        (FREE + SERVER, [], {"ps": -1}, None, "cannot be negative"),
        (FREE + SERVER, [], {"ps": 0}, 8, "needs a ps"),
        (FREE + SERVER, [], {"workers": 10**9}, None, "too many"),
        (FREE + SERVER, ["--workers", "a:1"], {"workers": 2}, None, "--workers gives the script 1"),
        (FREE + SERVER, ["--task=1"], {}, 3, "leave out --task"),
        (FREE + SERVER, ["-job", "ps"], {}, 2, "leave out --job"),
        (FIXED + SERVER, [], {"workers": 3}, 9, "fixes 2 worker tasks"),
        (FIXED + SERVER, [], {"ps": 0}, 8, "fixes 1 ps task "),
        (FIXED + "if FLAGS.remote:\n    " + SERVER, [], {}, 6, "add `--remote=true`"),
        (FIXED + "tf.train.Server(cluster, FLAGS.job, 0)", [], {}, 11, "cannot make the script run as worker 1"),
        (FIXED + "for job in 'ps', 'worker':\n    tf.train.Server(cluster, job)", [], {}, 12, "several tasks"),
        (FIXED + "tf.Session()", [], {}, 10, "neither starts a server nor connects"),
        (FLAGS + "def main():\n    tf.train.ClusterSpec({})", [], {}, 9, "nothing seems to call it"),
        (FLAGS + "tf.train.Server.create_local_server()", [], {}, 0, "sets up no cluster"),
        (FLAGS + "tf.estimator.Estimator(None)", [], {}, 8, "tf.estimator is gone"),
        ("", [], {}, 0, "sets up no cluster"),
        (BY_NAME, [], {}, 12, "cannot make the script run as"),
        (DEAF, [], {}, 14, "cannot make the script run as worker 0"),
        (IN_A_FILE, [], {}, 10, "give --workers"),
        (BY_POSITION, [], {}, 5, "needs a value for sys.argv[1]"),
        (BY_POSITION, ["data", "worker", "0"], {}, 5, "leave out sys.argv[2]"),
    ],
    ids=lambda value: "" if not isinstance(value, str) or "\n" in value else value,
)
def test_refusals_name_the_cause_and_the_line(plan, text, arguments, counts, line, message):
    with pytest.raises(Refusal, match=re.escape(message)) as refused:
        plan(text, *arguments, **counts)
    assert (refused.value.location and refused.value.location.line) == line


def test_a_role_that_passes_through_a_library_is_given_plainly(plan):
    text = "import numpy\ntf.train.Server(cluster, FLAGS.job, numpy.int32(FLAGS.task))"
    assert tasks_of(plan(FIXED + text))["worker 1"].arguments == ("--job=worker", "--task=1")


def test_a_server_def_is_followed(plan):
    text = "tf.train.Server(tf.train.ServerDef(cluster=cluster, job_name=FLAGS.job, task_index=FLAGS.task))"
    assert tasks_of(plan(FIXED + text))["worker 1"].arguments == ("--job=worker", "--task=1")


def test_counts_are_trusted_where_the_cluster_cannot_be_read(plan):
    assert plan(IN_A_FILE, workers=3).counts == {"ps": 1, "worker": 3}


def test_a_contradiction_names_the_flag_that_chooses_the_cluster(plan):
    text = FIXED + 'cluster = {False: {"worker": ["a:1"]}, True: cluster}[FLAGS.remote]\n' + SERVER
    assert plan(text).counts == {"worker": 1}
    assert plan(text, "--remote", workers=2).counts == {"ps": 1, "worker": 2}
    with pytest.raises(Refusal, match="choose another cluster with --remote"):
        plan(text, workers=2)


def test_separate_entry_files_make_one_job(write_script):
    start = "import tensorflow as tf\n" + LISTED + "server = tf.train.Server(cluster, %r, %d)\n"
    ps = write_script(start % ("ps", 0) + "server.join()", "ps.py")
    first = write_script(start % ("worker", 0) + SESSION, "first.py")
    write_script(start % ("worker", 1) + SESSION, "second.py")
    write_script(FIXED + SERVER + SESSION, "another_job.py")
    for named in ps, first:
        made = plan_job(Job(named, ("--steps=3",)))
        assert made.program.script == first
        assert {name: (task.script.name, task.arguments) for name, task in tasks_of(made).items()} == {
            "ps 0": ("ps.py", ()),
            "worker 0": ("first.py", ("--steps=3",)),
            "worker 1": ("second.py", ("--steps=3",)),
        }


@pytest.mark.parametrize(
    ("text", "runs_script"),
    [
        (FIXED + 'tf.train.Server(cluster, "worker", FLAGS.task)', ["worker 0", "worker 1"]),
        (FIXED + 'tf.Session("grpc://b:1")', ["worker 0"]),
        (FREE + 'tf.Session("grpc://" + FLAGS.workers.split(",")[FLAGS.task])', ["worker 0", "worker 1"]),
        ("import tensorflow as tf\ntf.distribute.ParameterServerStrategy(None)", ["chief 0"]),
    ],
    ids=["no code for the ps", "one client", "a client for each worker", "a coordinator"],
)
def test_servers_that_the_script_expects_are_provided(plan, text, runs_script):
    tasks = tasks_of(plan(text))
    assert [name for name, task in tasks.items() if task.script.name == "train.py"] == runs_script
    assert {task.script.name for task in tasks.values()} == {"train.py", "plain_server.py"}


def test_a_client_is_given_its_master_and_the_number_of_servers(plan):
    text = """
        import tensorflow as tf
        flags = tf.app.flags
        flags.DEFINE_string("url", None, "")
        flags.DEFINE_integer("servers", 2, "")
        flags.DEFINE_integer("me", 0, "")
        tf.train.replica_device_setter(ps_tasks=flags.FLAGS.servers)
        tf.train.Supervisor(is_chief=flags.FLAGS.me == 0).prepare_or_wait_for_session(flags.FLAGS.url)
        """
    made = plan(text, workers=3)
    assert made.counts == {"ps": 2, "worker": 3}
    assert set(tasks_of(made)["worker 2"].arguments) == {"--url=grpc://worker2:1", "--servers=2", "--me=2"}


def test_a_coordinator_with_a_cluster_in_its_own_process_runs_alone(plan):
    text = FIXED + "for job, index in ('ps', 0), ('worker', 0), ('worker', 1):\n"
    text += "    tf.distribute.Server(cluster, job, index)\ntf.distribute.ParameterServerStrategy(None)"
    assert [(name, task.environment) for name, task in tasks_of(plan(text, workers=2)).items()] == [("chief 0", {})]
    with pytest.raises(Refusal, match="starts 2 by itself"):
        plan(text, workers=3)


def test_the_job_that_only_waits_is_the_ps(plan):
    text = FLAGS + 'cluster = {"shelf": FLAGS.ps.split(","), "learner": FLAGS.workers.split(",")}\n' + SERVER
    made = plan(text + 'if FLAGS.job == "shelf":\n    server.join()\n' + SESSION, ps=2, workers=3)
    assert (made.ps_job, made.worker_job, made.counts) == ("shelf", "learner", {"shelf": 2, "learner": 3})


def test_planning_has_no_effect_and_ends_on_any_code(plan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    busy = """\
import os, shutil
open("written", "w").write("x"); os.remove("train.py"); shutil.rmtree("."); eval("os.mkdir('made')")
big = [10 ** 10 ** 10, "a" * 10000000000, "%9999999999d" % 1, list(range(10000000000)), sum(range(10000000000))]
wide = str([[[[0] * 5000] * 5000] * 5000] * 5000)
itself = []; itself.append(itself); text = str(itself)
def forever(n): return forever(n + 1)
forever(0)
for a in range(5000):
    for b in range(5000):
        text += text; big += big; a *= a
"""
    assert plan(busy + FIXED + SERVER).counts == {"ps": 1, "worker": 2}
    assert [path.name for path in tmp_path.iterdir()] == ["train.py"]


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(1, 4), st.integers(1, 14), st.lists(st.text("ab $'\"=é\\", min_size=1), max_size=3))
def test_any_counts_and_arguments_arrive(tmp_path_factory, ps, workers, words):
    script = tmp_path_factory.mktemp("job") / "train.py"
    script.write_text(FREE + SERVER)
    tasks = tasks_of(plan_job(Job(script, tuple(words), ps, workers)))
    assert len(tasks) == ps + workers
    for task in tasks.values():
        assert task.arguments[:-2] == (*words, f"--job={task.job}", f"--task={task.index}")
        assert [word.count(":") for word in task.arguments[-2:]] == [ps, workers]
