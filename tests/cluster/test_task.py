import json
import os
import signal
import socket
from pathlib import Path

import pytest

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import ports

CASES = Path(__file__).parents[1] / "fixtures/cases"
FIXED_HOSTS = """
    import sys
    import tensorflow as tf
    cluster = tf.train.ClusterSpec({"servers": ["gone-1:2222"], "trainers": ["gone-2:2222", "gone-3:2222"]})
    server = tf.train.Server(cluster, job_name=sys.argv[1], task_index=int(sys.argv[2]))
    if sys.argv[1] == "servers":
        server.join()
    with tf.device("/job:servers/task:0"):
        count = tf.Variable(0)
    print(tf.Session("grpc://gone-%d:2222" % (2 + int(sys.argv[2]))).run(count.assign(7)), *sys.argv[1:])
"""
MIRRORED = """
    import tensorflow as tf
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    total = strategy.reduce("SUM", strategy.run(lambda: tf.constant(2.)), None)
    print(strategy.cluster_resolver.task_type, total.numpy())
"""
COORDINATED = """
    import os
    import tensorflow as tf
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if resolver.task_type != "chief":
        print("pid", os.getpid())
        tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id).join()
    tf.get_logger().setLevel("INFO")
    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    with strategy.scope():
        count = tf.Variable(0)
    step = tf.function(lambda: count.assign_add(1))
    for phase in range(3):
        coordinator.schedule(step)
        coordinator.join()
        print("phase", phase)
        while not os.path.exists("go %d" % phase):
            coordinator.schedule(step)
            coordinator.join()
"""


def kill(task):
    os.kill(int(task.await_line("pid").split()[1]), signal.SIGKILL)


def test_a_legacy_script_gives_the_old_releases_numbers_and_the_ps_ends_too(start_all, free_cluster):
    run = json.loads((CASES / "rmsprop_decay/case.json").read_text())["runs"][1]
    tasks = start_all(CASES / "rmsprop_decay/train.py", free_cluster(ps=1, worker=2), *run["args"])
    assert [task.failure for task in tasks.values()] == [None] * 3
    assert list(map(float, tasks["worker 0"].lines[0].split()[1:])) == pytest.approx(run["result"], abs=1e-5)


def test_hard_coded_hosts_and_job_names_give_way(start_all, free_cluster, write_script):
    tasks = start_all(write_script(FIXED_HOSTS), free_cluster(ps=1, worker=2), "a 'b' $c")
    assert [task.failure for task in tasks.values()] == [None] * 3
    assert tasks["worker 1"].lines == ["7 trainers 1 a 'b' $c"]


def test_a_mirrored_script_keeps_its_chief(start_all, free_cluster, write_script):
    tasks = start_all(write_script(MIRRORED), free_cluster(chief=1, worker=1))
    assert [(task.failure, task.lines[-1]) for task in tasks.values()] == [(None, "worker 4.0"), (None, "chief 4.0")]


@pytest.mark.parametrize(("fault", "summary"), [("raise", "ValueError: bad record"), ("kill", "killed by SIGKILL")])
def test_every_task_names_the_one_that_failed(start_all, free_cluster, fault, summary):
    tasks = start_all(CASES / "uneven_steps/train.py", free_cluster(ps=1, worker=3), f"--fault={fault}")
    assert [(task.failure.task, summary in task.failure.summary) for task in tasks.values()] == [("worker 1", True)] * 4


def test_an_absent_peer_is_named_also_to_tasks_that_would_wait_longer(start_task, free_cluster):
    script, cluster = CASES / "rmsprop_decay/train.py", free_cluster(ps=1, worker=2)
    for task in start_task(script, cluster, "ps 0"), start_task(script, cluster, "worker 1", start_timeout=3):
        assert task.failure.task == "worker 0"
        assert f"absent from {cluster['worker'][0]} for 3 s" in task.failure.summary


def test_tasks_with_different_clusters_are_refused(start_task, free_cluster):
    script, cluster = CASES / "rmsprop_decay/train.py", free_cluster(ps=1, worker=2)
    smaller = cluster | {"worker": cluster["worker"][:1]}
    for task in start_task(script, cluster, "worker 0"), start_task(script, smaller, "ps 0"):
        with pytest.raises(Refusal, match="give every task the same cluster"):
            task.future.result(60)


def test_a_busy_port_is_refused(start_task, free_cluster):
    cluster = free_cluster(ps=1, worker=2)
    with socket.create_server(ports.split(cluster["ps"][0])), pytest.raises(Refusal, match="Address already in use"):
        start_task(CASES / "rmsprop_decay/train.py", cluster, "ps 0").future.result(60)


def test_a_coordinator_goes_on_without_a_worker_and_takes_it_back(start_all, start_task, free_cluster, write_script):
    script, cluster = write_script(COORDINATED), free_cluster(chief=1, ps=1, worker=2)
    tasks = start_all(script, cluster)
    chief = tasks["chief 0"]
    chief.await_line("phase 0")
    kill(tasks["worker 0"])
    assert tasks["worker 0"].failure.summary == "killed by SIGKILL"
    Path("go 0").touch()
    chief.await_line("phase 1")
    again = start_task(script, cluster, "worker 0")
    chief.await_line("INFO:tensorflow:Cluster successfully recovered")
    kill(tasks["worker 1"])
    chief.await_line("going on without worker 1")
    Path("go 1").touch()
    Path("go 2").touch()
    assert [task.failure for task in (chief, tasks["ps 0"], again)] == [None] * 3
    assert "phase 2" in chief.lines


def test_the_loss_of_a_coordinators_last_worker_ends_the_job(start_all, free_cluster, write_script):
    tasks = start_all(write_script(COORDINATED), free_cluster(chief=1, ps=1, worker=1))
    tasks["chief 0"].await_line("phase 0")
    kill(tasks["worker 0"])
    assert [task.failure.task for task in tasks.values()] == ["worker 0"] * 3
