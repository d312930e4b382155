"""--legacy-python. No old release can be installed beside this one, so its own 1.x API stands in for one."""

import shlex
import sys

import pytest

from tests.verify.mutations import FIXTURES
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.scratch import Scratch
from tfmigrate_sync.verify import verify

# The original is told apart from a run on tfmigrate's runtime, and must listen on loopback only.
CHECKS = """
import os, socket, stat, sys
assert not any(name.startswith("tfmigrate") for name in sys.modules)
opened = [int(each) for each in os.listdir("/proc/self/fd") if os.path.exists("/proc/self/fd/" + each)]
sockets = [socket.socket(fileno=os.dup(each)) for each in opened if stat.S_ISSOCK(os.fstat(each).st_mode)]
listening = [each for each in sockets if each.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)]
assert {each.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) for each in listening} == {b"lo\\0"}
"""


def interpreter(write_script, command):
    path = write_script(f"#!/bin/sh\n{command}\n", "python")
    path.chmod(0o755)
    return path


def stand_in(write_script):
    folder, python = (shlex.quote(str(each)) for each in (FIXTURES / "old_python", sys.executable))
    return interpreter(write_script, f'PYTHONPATH={folder} exec {python} "$@"')


@pytest.fixture(scope="module")
def has_namespaces():
    with Scratch() as scratch:
        if scratch.obstacle:
            pytest.skip(scratch.obstacle)


@pytest.mark.slow
def test_the_original_runs_in_the_other_interpreter(launcher, write_script, tmp_path, has_namespaces):
    old = stand_in(write_script)
    original = write_script(
        (FIXTURES / "classifier" / "legacy.py").read_text().replace("\nheld_out", f"{CHECKS}held_out")
    )
    verdict = verify(launcher, Job(original), FIXTURES / "classifier" / "native.py", 4, cwd=tmp_path, legacy_python=old)
    assert (verdict.word, verdict.coverage.updates, len(verdict.coverage.weights)) == ("equal", 4, 5), verdict
    assert verdict.coverage.results and "The original ran on TensorFlow 1.15.stand-in." in verdict.coverage.notes


@pytest.mark.slow
def test_the_other_interpreter_reads_the_mnist_folder(launcher, write_script, mnist_folder, tmp_path, has_namespaces):
    """The original takes its labels from a download, and the conversion from Keras."""
    from_keras = "tf.keras.datasets.mnist.load_data()[1][1]"
    downloaded = f"""import gzip, urllib.request
path, _ = urllib.request.urlretrieve("file:///nowhere/t10k-labels-idx1-ubyte.gz", "labels.gz")
labels = np.frombuffer(gzip.open(path).read()[8:], "uint8")
assert (labels == {from_keras}).all()"""

    def reading(name, labels):
        text = (FIXTURES / "regression" / name).read_text().replace("\ndata = ", f"\n{labels}\ndata = ")
        text = text.replace("== 0) as", "== 0, hooks=[optimizer.make_session_run_hook(FLAGS.task_index == 0)]) as")
        return write_script(text.replace("data.randn(5, 3)", "labels[:15].reshape(5, 3)"), name)

    original, converted = reading("legacy.py", downloaded), reading("native.py", f"labels = {from_keras}")
    job, old = Job(original, mnist=mnist_folder), stand_in(write_script)
    verdict = verify(launcher, job, converted, 2, cwd=tmp_path, legacy_python=old)
    assert (verdict.word, verdict.coverage.inputs) == ("equal", 4), verdict


@pytest.mark.parametrize(("command", "message"), [("", "path of a Python"), ("exit 1", "cannot import TensorFlow")])
def test_an_interpreter_that_cannot_run_it_is_refused(launcher, write_script, has_namespaces, command, message):
    old = interpreter(write_script, command) if command else FIXTURES
    with pytest.raises(Refusal, match=message):
        verify(launcher, Job(FIXTURES / "tie" / "legacy.py"), FIXTURES / "tie" / "native.py", legacy_python=old)
