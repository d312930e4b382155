import contextlib
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from tfmigrate_sync.cli import run
from tfmigrate_sync.launch import devices

UNEVEN = Path(__file__).parents[1] / "fixtures/cases/uneven_steps/train.py"
COMMAND = [sys.executable, "-c", "import sys; from tfmigrate_sync.cli.main import main; sys.exit(main())"]
ENDLESS = """
    import subprocess, time
    import tensorflow as tf
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    try:
        while True:
            print("running")
            time.sleep(0.05)
    except KeyboardInterrupt:
        print("saved")
"""


@pytest.fixture
def tfmigrate(command):
    return lambda *words: command("run", *words)


def test_the_one_script_is_found_and_its_lines_are_prefixed(tfmigrate):
    shutil.copy(UNEVEN, ".")
    code, out, err = tfmigrate()
    assert (code, sorted(out.splitlines())) == (0, [f"worker {i} | worker {i} done" for i in range(3)])
    assert err.startswith("tfmigrate: train.py on 4 local tasks")


def test_a_failure_is_exit_1_and_ends_with_its_cause(tfmigrate):
    shutil.copy(UNEVEN, ".")
    code, _, err = tfmigrate("train.py", "--", "--fault=raise")
    assert code == 1
    assert err.endswith("tfmigrate: worker 1 failed at train.py:27: ValueError: bad record in shard 1\n")


def test_a_dry_run_prints_the_plan_and_starts_nothing(tfmigrate, monkeypatch):
    shutil.copy(UNEVEN, ".")
    monkeypatch.setattr(run, "Launcher", None)
    monkeypatch.setattr(devices, "inventory", lambda: [devices.Gpu(i, "Card", f"GPU-{i}") for i in range(8)])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "6,7")
    code, out, _ = tfmigrate("--dry-run")
    assert code == 0
    assert out.splitlines()[1:] == ["  CPU: ps 0", "  GPU 6 (Card): worker 0, worker 2", "  GPU 7 (Card): worker 1"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.py"], "missing.py"),
        (["broken.py"], "broken.py:2"),
        (["plain.py"], "cluster"),
        ([], "second.py"),
        (["train.py", "--workers", "0"], "worker"),
        (["endless.py", "--workers", "1000000000"], "limit"),
        (["train.py", "--mnist", "nowhere"], "nowhere"),
        (["train.py", "--mnist", "cut"], "train-images"),
    ],
)
def test_bad_input_is_refused_briefly(tfmigrate, write_script, mnist_folder, tmp_path, words, cause):
    for name in "train.py", "second.py":
        shutil.copy(UNEVEN, name)
    write_script("import tensorflow as tf\ndef (:\n", "broken.py")
    write_script("print(1)\n", "plain.py")
    write_script(ENDLESS, "endless.py")
    images = shutil.copytree(mnist_folder, tmp_path / "cut") / "train-images-idx3-ubyte.gz"
    images.write_bytes(images.read_bytes()[:1000])
    before = sorted(tmp_path.rglob("*"))
    code, out, err = tfmigrate(*words)
    assert (code, out) == (2, "")
    assert cause in err and "Traceback" not in err and len(err.splitlines()) <= 5
    assert sorted(tmp_path.rglob("*")) == before


def test_help_imports_no_tensorflow():
    done = subprocess.run([COMMAND[0], "-Ximporttime", *COMMAND[1:], "run", "--help"], capture_output=True, text=True)
    assert "--dry-run" in done.stdout
    assert "tfmigrate_sync" in done.stderr and "tensorflow" not in done.stderr


@pytest.fixture
def started(write_script, tmp_path):
    """The real command, on a script that never ends."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A suite that was started in the background ignores SIGINT, and so would its children.
    options = pipes | {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with psutil.Popen([*COMMAND, "run", write_script(ENDLESS)], cwd=tmp_path, text=True, **options) as command:
        yield command
        with contextlib.suppress(psutil.NoSuchProcess):
            command.kill()


def processes_once_running(command):
    silent = {"worker 0 | running\n", "worker 1 | running\n"}
    while silent:
        line = command.stdout.readline()
        assert line, command.stderr.read()
        silent.discard(line)
    return command.children(recursive=True)


def alive(processes):
    left = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            left += [process] if process.status() != psutil.STATUS_ZOMBIE else []
    return left


def assert_all_end(processes):
    deadline = time.monotonic() + 60
    while alive(processes) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not alive(processes)


def test_nothing_outlives_a_killed_launcher(started):
    processes = processes_once_running(started)
    assert len(processes) == 6  # the fork server, the keeper, two workers and their two programs
    started.kill()
    assert_all_end(processes)


def test_nor_one_that_is_killed_during_the_import(started):
    while not (processes := started.children()):
        time.sleep(0.01)
    started.kill()
    assert_all_end(processes)


def test_ctrl_c_reaches_the_script(started):
    processes = processes_once_running(started)
    started.send_signal(signal.SIGINT)
    out, err = started.communicate()
    assert (started.returncode, out.count("| saved"), alive(processes)) == (130, 2, [])
    assert "Traceback" not in out + err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_termination_and_a_closed_pipe_end_the_job(started, number):
    processes = processes_once_running(started)
    started.terminate() if number == signal.SIGTERM else started.stdout.close()
    assert (started.wait(), alive(processes)) == (128 + number, [])
    assert "Error" not in started.stderr.read()
