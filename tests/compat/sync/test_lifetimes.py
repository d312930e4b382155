"""Clusters and sessions start and end. Most scenarios are in fixtures/lifetimes.py."""

from pathlib import Path

import pytest
import tensorflow as tf

from tfmigrate_sync.errors import Refusal

ENDLESS = Path(__file__).with_name("fixtures") / "endless.py"


@pytest.fixture(scope="module")
def seen(reports_of):
    return reports_of("lifetimes.py", ps=1, workers=2)


def test_the_scripts_addresses_become_the_real_ones_and_an_unknown_one_this_tasks(seen):
    assert seen["addresses"] == [[True, True, [0, 2, 1, own, 1]] for own in (1, 2)]


def test_gpu_pins_and_settings_do_no_harm_without_that_gpu(seen):
    assert seen["gpu_pins"] == [-1.5, -1.5]


def test_set_up_goes_in_worker_order_and_is_over_before_the_first_gradient(seen):
    assert seen["set_up_in_order"] == [20, 20]


def test_all_workers_may_save_to_one_path_at_once(seen):
    assert seen["all_save_at_once"] == [-15, -15]


def test_summaries_that_need_a_feed_do_not_stop_the_supervisor(seen):
    assert seen["summaries_that_need_a_feed"] == [[1, 2, 3]] * 2


def test_a_shared_queue_stays_open_and_filled_after_its_feeder_has_stopped(seen):
    assert seen["shared_queue_outlives_the_chief"] == [[0], [1, 2, 3, 4, 5, 6, 7, 8]]


def test_stopping_waits_for_a_thread_at_work_but_not_for_one_stuck_on_a_queue(seen):
    assert seen["thread_stuck_on_a_queue"] == [False, False]


def test_a_lost_peer_is_an_error_rather_than_a_reason_to_start_again(seen):
    assert seen["no_retry"] == ["a peer is gone"] * 2


def test_the_rest_train_without_a_chief_that_only_watches_the_step(seen):
    assert seen["chief_that_only_watches"] == [-6, -6]


def test_a_worker_stops_waiting_for_the_model_when_the_chief_has_ended(seen):
    assert "only_here" in seen["model_that_never_gets_ready"][1]


def saved(folder):
    path = tf.train.latest_checkpoint(folder / "checkpoints")
    return {name: tf.train.load_variable(path, name) for name, _ in tf.train.list_variables(path)}


def test_max_steps_ends_a_loop_with_a_checkpoint_from_which_the_next_run_resumes(run_script, tmp_path):
    ran = run_script(ENDLESS, "synchronous", "monitored", ps=1, workers=3, max_steps=3).succeeded()
    for worker in "worker 0", "worker 1", "worker 2":
        assert [line for line in ran.said(worker) if line in ("stepped", "ending")] == ["stepped"] * 3 + ["ending"]
    assert saved(tmp_path) == {"global_step": 3, "w": -3}

    ran = run_script(ENDLESS, "synchronous", "deaf", ps=1, workers=3, max_steps=2).succeeded()
    assert (ran.output.count("stepped"), ran.output.count("| ending")) == (6, 0)
    assert saved(tmp_path) == {"global_step": 5, "w": -5}


def test_max_steps_counts_the_updates_of_all_asynchronous_workers_together(run_script):
    ran = run_script(ENDLESS, "asynchronous", "supervised", ps=1, workers=3, max_steps=25).succeeded()
    assert ran.output.count("stepped") == 25
    assert "ending" in ran.said("worker 0")


def test_max_steps_also_ends_workers_that_wait_for_those_it_cut_short(run_script):
    ran = run_script(ENDLESS, "asynchronous", "waiting", ps=1, workers=3, max_steps=2).succeeded()
    assert ran.output.count("stepped") == 2


def test_a_script_that_expects_running_servers_gets_them_and_its_ps_only_serves(run_script):
    ran = run_script(
        """
        import sys
        import tensorflow as tf

        job, index = sys.argv[1], int(sys.argv[2])
        cluster = tf.train.ClusterSpec({"ps": ["a.invalid:1"], "worker": ["b.invalid:1", "c.invalid:1"]})
        if len(sys.argv) > 3:
            tf.train.Server(cluster, job_name=job, task_index=index)
        with tf.device(tf.train.replica_device_setter(worker_device="/job:worker/task:%d" % index, cluster=cluster)):
            opt = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1.0), 2)
            train = opt.minimize(tf.Variable(0.0), tf.train.get_or_create_global_step())
        with tf.train.MonitoredTrainingSession("grpc://%s.invalid:1" % "bc"[index], index == 0) as sess:
            print("step", sess.run(train))
        """,
        ps=1,
        workers=2,
    ).succeeded()
    assert sorted(pair for pair in ran.lines if pair[1].startswith("step")) == [
        ("worker 0", "step 1"),
        ("worker 1", "step 1"),
    ]


def test_a_task_can_be_ended_while_it_starts_its_server(run_script):
    ran = run_script(
        """
        import os, sys, threading, time
        import tensorflow as tf
        from tensorflow.python.client import pywrap_tf_session

        def new_server(*arguments, start=pywrap_tf_session.TF_NewServer):
            print("starting")
            threading.Thread(target=os._exit, args=[0]).start()
            time.sleep(0.3)
            return start(*arguments)

        pywrap_tf_session.TF_NewServer = new_server
        cluster = tf.train.ClusterSpec({"ps": ["a.invalid:1"], "worker": ["b.invalid:1"]})
        tf.train.Server(cluster, job_name=sys.argv[1], task_index=int(sys.argv[2]))
        print("went on")
        """,
        ps=1,
        workers=1,
    ).succeeded()
    assert ran.said("worker 0") == ["starting"]


def test_a_synchronous_update_inside_a_branch_is_refused_with_its_line(run_script):
    with pytest.raises(Refusal, match=r"train\.py:8: .* inside tf\.cond"):
        run_script(
            """
            import sys
            import tensorflow as tf

            cluster = tf.train.ClusterSpec({"ps": ["localhost:2222"], "worker": ["localhost:2223"]})
            server = tf.train.Server(cluster, job_name=sys.argv[1], task_index=int(sys.argv[2]))
            w, step = tf.Variable(0.0), tf.train.get_or_create_global_step()
            opt = tf.train.SyncReplicasOptimizer(tf.train.GradientDescentOptimizer(1.0), 1)
            tf.cond(w < 1, lambda: opt.minimize(w, step), step.read_value)
            """,
            ps=1,
            workers=1,
        )
