"""A forked task behaves like a process that plain Python started."""

import gzip
import json
import os
import zipfile

import pytest

from tfmigrate_sync.launch import devices, environment
from tfmigrate_sync.launch.probe import Probe


def test_tasks_share_no_random_state(mirrored, run_script):
    script = mirrored("""
        import random, numpy as np
        print(random.random(), np.random.rand(), float(tf.random.uniform([], dtype=tf.float64)), sep="\\n")
    """)
    numbers = [line for _ in range(2) for _, line in run_script(script).succeeded().lines]
    assert len(set(map(float, numbers))) == 12


def test_the_fork_server_has_started_nothing(mirrored, run_script, launcher):
    script = mirrored("""
        import psutil
        from tensorflow.python.eager import context
        print(psutil.Process().parent().parent().num_threads(), bool(context.context()._context_handle))
    """)
    assert run_script(script, workers=1).succeeded().said("worker 0") == ["1 False"]


def test_threads_then_exit_handlers_then_files(mirrored, run_script, tmp_path):
    script = mirrored("""
        import atexit, gzip, threading, zipfile
        plain, packed, archive = open("plain", "w"), gzip.open("packed", "wt"), zipfile.ZipFile("archive", "w")
        native, records = tf.io.gfile.GFile("native", "w"), tf.io.TFRecordWriter("records", "GZIP")
        def write(word):
            for file in plain, packed, native:
                file.write(word)
            archive.writestr(word, "")
            records.write(word)
        atexit.register(write, "handler")
        threading.Thread(target=lambda: (threading.main_thread().join(), write("thread"))).start()
        sys.stdout.write("no line end")
        sys.exit(0)
    """)
    assert run_script(script, workers=1).succeeded().said("worker 0") == ["no line end"]
    assert (tmp_path / "plain").read_text() == (tmp_path / "native").read_text() == "threadhandler"
    assert gzip.decompress((tmp_path / "packed").read_bytes()) == b"threadhandler"
    assert zipfile.ZipFile(tmp_path / "archive").namelist() == ["thread", "handler"]
    assert b"handler" in gzip.decompress((tmp_path / "records").read_bytes())


def test_exit_handlers_run_after_an_error_and_can_tell(mirrored, run_script):
    script = mirrored("""
        import atexit
        atexit.register(lambda: print("after", repr(sys.last_value)))
        raise KeyError(1)
    """)
    assert run_script(script, workers=1).said("worker 0") == ["after KeyError(1)"]


def test_an_exit_handler_takes_part_in_a_collective(mirrored, run_script):
    script = mirrored("""
        import atexit
        strategy = connect()
        def total():
            print(float(strategy.reduce("sum", strategy.run(tf.function(tf.ones), [()]), None)))
        total() if index else atexit.register(total)
    """)
    assert sorted(run_script(script).succeeded().lines) == [("worker 0", "2.0"), ("worker 1", "2.0")]


def test_a_scripts_own_forks_do_not_speak_for_it(mirrored, run_script):
    script = mirrored("""
        import multiprocessing
        if not os.fork():
            sys.exit(7)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        with multiprocessing.Pool(2) as pool:
            print(pool.map(abs, [-1, -2]))
    """)
    assert run_script(script, workers=1).succeeded().said("worker 0") == ["7", "[1, 2]"]


def test_the_planned_gpu_wins_over_the_scripts_choice(mirrored, run_script, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "inventory", lambda: [devices.Gpu(i, "Card", f"GPU-{i}") for i in range(8)])
    script = mirrored("""
        show = lambda: os.system('echo "[$CUDA_VISIBLE_DEVICES] $TF_FORCE_GPU_ALLOW_GROWTH"')
        for value in "0,1", "-1", "7":
            os.environ["CUDA_VISIBLE_DEVICES"] = value
            show()
        del os.environ["CUDA_VISIBLE_DEVICES"]
        show()
    """)
    assert run_script(script).succeeded().said("worker 1") == ["[GPU-1] true", "[-1] true", *["[GPU-1] true"] * 2]


def test_the_users_settings_stay_and_plots_do_not_block():
    mine = {"TF_NUM_INTRAOP_THREADS": "5", "DISPLAY": ":0", "https_proxy": "http://localhost:1"}
    seen = environment.for_task(mine, None, cores=1, interactive=True, verbose=False)
    assert mine.items() <= seen.items()
    assert (seen["TF_NUM_INTEROP_THREADS"], seen["CUDA_VISIBLE_DEVICES"], seen.get("MPLBACKEND")) == ("2", "", None)
    assert environment.for_task(mine, None, cores=1, interactive=False, verbose=False)["MPLBACKEND"] == "Agg"


def test_noise_is_hidden_and_the_scripts_logging_is_not(legacy, run_script):
    script = legacy("""
        if job == "ps":
            server.join()
        tf.logging.set_verbosity(tf.logging.INFO)
        tf.initialize_all_variables().mark_used()
        tf.layers.dense(tf.to_float(tf.ones([1, 1])), 1)
        tf.logging.info("news")
        tf.logging.warning("my option is deprecated")
    """)
    lines = [line for _, line in run_script(script, workers=1).succeeded().lines]
    assert lines == ["INFO:tensorflow:news", "WARNING:tensorflow:my option is deprecated"]


def test_a_flood_of_any_bytes_arrives_whole(mirrored, run_script):
    script = mirrored("""
        for start in range(0, 100_000, 1000):
            os.write(1, b"".join(b"%d \\xff\\n" % n for n in range(start, start + 1000)))
        print("\\udcff" + "x" * 3_000_000)
    """)
    ran = run_script(script).succeeded()
    for task in "worker 0", "worker 1":
        assert ran.said(task)[:100_000] == [f"{n} \ufffd" for n in range(100_000)]
        assert "".join(ran.said(task)[100_000:]) == "\\udcff" + "x" * 3_000_000


@pytest.fixture
def keyboard():
    """Replaces this process's standard input with a pipe, and gives its other end."""
    original, (read, write) = os.dup(0), os.pipe()
    os.dup2(read, 0)
    yield write
    os.dup2(original, 0)
    for descriptor in original, read, write:
        os.close(descriptor)


def test_a_prompt_shows_and_one_answer_serves_every_task(mirrored, run_script, keyboard):
    prompts = []

    def answer(task, text):
        prompts.append((task, text))
        if len(prompts) == 2:
            os.write(keyboard, b"32\n")

    ran = run_script(mirrored("print(json.dumps(input('size? ')))"), stdin=True, on_unfinished=answer).succeeded()
    assert sorted(prompts) == [("worker 0", "size? "), ("worker 1", "size? ")]
    assert ran.said("worker 0") == ran.said("worker 1") == ["size? " + json.dumps("32")]


class EndsFromAThread(Probe):
    def start(self, task, end_task):
        import builtins
        import threading

        self.name = task.name
        builtins.enough = threading.Thread(target=end_task).start

    def result(self):
        return self.name


def test_a_probe_ends_a_task_that_would_go_on(mirrored, run_script):
    script = mirrored("""
        enough()
        while True:
            time.sleep(0.01)
    """)
    ran = run_script(script, probe=EndsFromAThread()).succeeded()
    assert ran.results == {("worker", 0): "worker 0", ("worker", 1): "worker 1"}
