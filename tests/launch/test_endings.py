import random
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import supervisor
from tfmigrate_sync.launch.probe import Probe

pytestmark = pytest.mark.usefixtures("no_leftovers")

UNEVEN = Path(__file__).parents[1] / "fixtures/cases/uneven_steps/train.py"
TRAIN = """
    if job == "ps":
        server.join()
    workers = cluster.num_tasks("worker")
    with tf.device(tf.train.replica_device_setter(worker_device="/job:worker/task:%d" % index, cluster=cluster)):
        a, b, step = tf.Variable(1.0), tf.Variable(2.0), tf.train.get_or_create_global_step()
        optimizer = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(0.1), workers, workers)
        train = optimizer.minimize(a * a + b * b, step)
    hooks = [optimizer.make_session_run_hook(index == 0)]
    with tf.train.MonitoredTrainingSession(server.target, index == 0, hooks=hooks) as session:
        for i in range(5):
            if os.environ.get("FAULT_AT") == "%d %d" % (index, i):
                exec(os.environ["FAULT"])
            session.run(train)
        print("steps", session.run(step))
"""


class Names(Probe):
    def start(self, task, end_task):
        self.name = task.name

    def result(self):
        return self.name


def line_of(script, text):
    return next(number for number, line in enumerate(script.read_text().splitlines(), 1) if text in line)


def test_uneven_workers_all_finish(run_script):
    ran = run_script(UNEVEN).succeeded()
    assert sorted(line for _, line in ran.lines) == ["worker 0 done", "worker 1 done", "worker 2 done"]


def test_an_error_is_the_cause_and_every_probe_still_reports(run_script):
    ran = run_script(UNEVEN, "--fault=raise", probe=Names())
    assert (ran.failure.task, ran.failure.summary) == ("worker 1", "ValueError: bad record in shard 1")
    assert ran.failure.location.line == line_of(UNEVEN, "raise ValueError")
    assert ran.failure.details.count('File "') == 1
    assert sorted(ran.results.values()) == ["ps 0", "worker 0", "worker 1", "worker 2"]
    assert not ran.lines


def test_a_kill_is_named(run_script):
    ran = run_script(UNEVEN, "--fault=kill")
    assert (ran.failure.task, ran.failure.summary, ran.lines) == ("worker 1", "killed by SIGKILL", [])


FAULTS = {
    "1 / 0": "ZeroDivisionError: division by zero",
    "os.kill(os.getpid(), 15)": "killed by SIGTERM",
    "import ctypes; ctypes.string_at(0)": "killed by SIGSEGV",
    "sys.exit(3)": "exited with status 3",
    "sys.exit('no data')": "exited: no data",
    "os._exit(4)": "exited with status 4",
    "sys.exit(0)": None,
    "os._exit(0)": None,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_at_a_random_step_of_a_random_worker(legacy, run_script, monkeypatch, fault):
    chance = random.Random(fault)
    worker = chance.randrange(3)
    monkeypatch.setenv("FAULT", fault)
    monkeypatch.setenv("FAULT_AT", f"{worker} {chance.randrange(5)}")
    script = legacy(TRAIN)
    ran = run_script(script, workers=3)
    if FAULTS[fault]:
        assert (ran.failure.task, ran.failure.summary) == (f"worker {worker}", FAULTS[fault])
    else:
        assert [line for _, line in ran.succeeded().lines] == ["steps 5"] * 2
    if "ctypes" in fault:
        assert ran.failure.location.line == line_of(script, "exec(")


def test_a_killed_ps_is_the_cause_and_not_the_workers_that_miss_it(legacy, run_script, monkeypatch):
    monkeypatch.setenv("FAULT", "os.kill(int(open('ps.pid').read()), 9)")
    monkeypatch.setenv("FAULT_AT", "1 2")
    script = legacy("    if job == 'ps':\n        print(os.getpid(), file=open('ps.pid', 'w'), flush=True)" + TRAIN)
    ran = run_script(script)
    assert (ran.failure.task, ran.failure.summary) == ("ps 0", f"killed by {signal.SIGKILL.name}")


def test_a_killed_ps_is_the_cause_even_if_every_worker_fails_first(legacy, run_script, monkeypatch):
    monkeypatch.setattr("tfmigrate_sync.launch.supervisor.TRUE_CAUSE", 60)
    script = legacy("""
        if job == "ps":
            import threading
            threading.Thread(target=server.join, daemon=True).start()
            import time
            while not (os.path.exists("failed 0") and os.path.exists("failed 1")):
                time.sleep(0.05)
            os.kill(os.getpid(), 9)
        import atexit
        atexit.register(lambda: open("failed %d" % index, "w").close())
        raise tf.errors.UnavailableError(None, None, "the ps is gone")
    """)
    failure = run_script(script, workers=2).failure
    assert (failure.task, failure.summary) == ("ps 0", f"killed by {signal.SIGKILL.name}")


def test_an_error_of_an_op_is_summed_up_without_our_frames(legacy, run_script):
    script = legacy("""
        if job == "ps":
            server.join()
        tf.Session(server.target).run(tf.placeholder(tf.float32, name="rate") * 2)
    """)
    failure = run_script(script, workers=1).failure
    assert failure.summary.startswith("InvalidArgumentError: You must feed a value for placeholder tensor 'rate'")
    assert "tfmigrate_sync" not in failure.details and "tfmigrate_compat" not in failure.details


def test_bad_input_met_in_a_task_is_a_refusal(legacy, run_script):
    script = legacy("tf.estimator.Estimator")
    with pytest.raises(Refusal, match="estimator") as raised:
        run_script(script)
    assert raised.value.location.line == line_of(script, "estimator")


def test_a_ps_that_ends_by_itself_has_its_last_words(legacy, run_script):
    script = legacy("""
        with tf.device("/job:ps/task:0"):
            queue = tf.FIFOQueue(2, tf.int32, shared_name="done")
        session = tf.Session(server.target)
        if job == "ps":
            print("heard", sum(session.run(queue.dequeue()) for _ in range(2)))
        else:
            session.run(queue.enqueue(1))
    """)
    assert run_script(script).succeeded().said("ps 0") == ["heard 2"]


def test_a_ps_that_does_the_work_is_not_cut_short(legacy, run_script, monkeypatch):
    monkeypatch.setattr(supervisor, "LAST_WORDS", 0.2)
    script = legacy("""
        if job == "worker":
            server.join()
        session = tf.Session(server.target)
        while time.process_time() < 1.5:
            pass
        print("trained")
    """)
    assert run_script(script, workers=1).succeeded().said("ps 0") == ["trained"]


def test_a_job_with_a_coordinator_ends_with_it(run_script):
    ran = run_script("""
        import tensorflow as tf
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        if resolver.task_type != "chief":
            tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id).join()
        strategy = tf.distribute.ParameterServerStrategy(resolver)
        coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
        with strategy.scope():
            count = tf.Variable(41)
        print(coordinator.schedule(tf.function(lambda: count.assign_add(1))).fetch())
    """)
    assert ran.succeeded().lines == [("chief 0", "42")]


def test_programs_that_a_script_starts_end_with_the_job(mirrored, run_script):
    script = mirrored("""
        import multiprocessing, subprocess
        subprocess.Popen(["sleep", "600"])
        subprocess.run("trap '' TERM; sleep 600 &", shell=True, start_new_session=True)
        multiprocessing.Process(target=time.sleep, args=[600], daemon=True).start()
    """)
    run_script(script).succeeded()


def test_two_jobs_at_once_one_of_them_large(legacy, run_script):
    script = legacy(TRAIN)
    with ThreadPoolExecutor() as pool:
        large, small = pool.map(lambda shape: run_script(script, ps=shape[0], workers=shape[1]), [(2, 6), (1, 2)])
    assert [line for _, line in large.succeeded().lines] == ["steps 5"] * 6
    assert [line for _, line in small.succeeded().lines] == ["steps 5"] * 2


def test_a_stall_is_located_in_the_users_lines(legacy, write_script, run_script):
    helper = write_script("def wait(session, op):\n    session.run(op)\n", "hélper.py")
    script = legacy("""
        import hélper
        if job == "ps":
            server.join()
        if index == 0:
            hélper.wait(tf.Session(server.target), tf.FIFOQueue(1, tf.int32).dequeue())
        if index == 1:
            import threading; threading.Event().wait()
    """)
    failure = run_script(script, workers=3, patience=2).failure
    assert failure.details.endswith("worker 2 has finished")
    assert (failure.task, failure.location.path, failure.location.line) == ("worker 0", helper, 2)
    assert f"worker 0 waits at {helper}:2: session.run(op)" in failure.details
    assert f"worker 1 waits at {script}:{line_of(script, 'Event')}:" in failure.details


def test_a_quiet_job_is_reported_when_idle_and_never_killed(mirrored, run_script, tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "NOTICE", 1)
    stalls = []

    def release(stall):
        stalls.append(stall)
        (tmp_path / "gate").write_text("go")

    script = mirrored("""
        os.mkfifo("gate")
        while time.process_time() < 2.5:
            pass
        print(open("gate").read())
    """)
    assert run_script(script, workers=1, on_stall=release, patience=None).succeeded().said("worker 0") == ["go"]
    assert [stall.places["worker 0"][0].code for stall in stalls] == ['print(open("gate").read())']
