import ctypes
import os
import shutil
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tfmigrate_compat.data.mnist import cache_folder
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.scratch import Scratch, keeper, overlay

WIPER = Path(__file__).parent / "fixtures" / "wiper.py"
NATIVE = """
    import os, subprocess
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy
"""
PR_SET_DUMPABLE = 4


@pytest.fixture(params=["namespace", "portable"])
def scratch(request, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Scratch(workplaces=[tmp_path], namespace=request.param == "namespace") as made:
        if request.param == "namespace" and made.obstacle:
            pytest.skip(made.obstacle)
        yield made


@pytest.fixture
def project(tmp_path, run_script):
    """A folder with an odd name, in which an earlier run has left a checkpoint."""
    folder = tmp_path / "a, b:é"
    for name in "by_shutil/deep/file", "by_gfile/deep/file", "renamed/deep/file", "notes.txt", "data.bin":
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("precious")
    (folder / "link").symlink_to(folder / "notes.txt")
    earlier = "tf.compat.v1.train.Saver({'w': tf.Variable(7.0), 'global_step': tf.Variable(9, dtype='int64')})"
    run_script(f"{NATIVE}\n    {earlier}.save(None, 'logs/earlier')", workers=1, cwd=folder).succeeded()
    return folder


def contents(folder):
    return {
        path: (path.lstat()[0], path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
    }


def test_a_legacy_job_shares_its_changes_and_leaves_the_users_files_alone(project, scratch, run_script):
    before = contents(project)
    ran = run_script(WIPER, scratch=scratch, cwd=project).succeeded()
    assert ran.said("worker 1") == ["shared precious and more False"]
    assert contents(project) == before


def test_eager_savers_and_writers_are_contained_but_a_download_stays(project, scratch, run_script):
    before = contents(project)
    script = f"""{NATIVE}
    variable = tf.Variable(1.0)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(v=variable), "logs", 1)
    assert manager.latest_checkpoint is None
    manager.checkpoint.restore(tf.train.latest_checkpoint("logs"))
    manager.save(), manager.save()
    variable.assign(2.0)
    manager.checkpoint.restore(tf.train.latest_checkpoint("logs"))
    assert variable == 1
    with tf.summary.create_file_writer("logs/new").as_default():
        tf.summary.scalar("loss", 1.0, 0)
    tf.raw_ops.SaveV2(prefix="logs/earlier", tensor_names=["w"], shape_and_slices=[""], tensors=[3.0])
    assert tf.train.load_variable("logs/earlier", "w") == 3 and os.listdir("logs/new")
    tf.saved_model.save(manager.checkpoint, "exported")
    assert tf.saved_model.load("exported").v == 1
    tf.io.write_file("notes.txt", "new")
    assert tf.io.read_file("link") == b"new"
    tf.io.write_file("rows [1]*.csv", "row")
    lines = tf.data.TextLineDataset(["rows [1]*.csv", os.path.abspath("notes.txt"), "data.bin"])
    assert list(lines) == [b"row", b"new", b"precious"]
    open({str(cache_folder() / "download")!r}, "w").close()
    """
    run_script(script, workers=1, scratch=scratch, cwd=project).succeeded()
    assert contents(project) == before
    assert (cache_folder() / "download").exists()


@pytest.mark.parametrize(
    "act",
    ["os.system('rm -r kept')", "subprocess.run(['rm', '-r', 'kept'])", "os.rmdir('kept', dir_fd=os.open('.', 0))"],
)
def test_what_cannot_be_redirected_is_contained_or_refused(scratch, run_script, tmp_path, act):
    (tmp_path / "kept").mkdir()
    script = f"{NATIVE}\n    {act}\n    assert not os.path.exists('kept')"
    if scratch.obstacle:
        with pytest.raises(Refusal, match=r"train.py:6: the script .* could change your files"):
            run_script(script, workers=1, scratch=scratch)
    else:
        run_script(script, workers=1, scratch=scratch).succeeded()
    assert (tmp_path / "kept").is_dir()


def test_nothing_is_left_of_the_space(tmp_path, monkeypatch):
    """But for the download cache, which another space may be about to mount."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with Scratch():
        assert len(list(tmp_path.iterdir())) > 1
    assert list(tmp_path.iterdir()) == [tmp_path / "cache"] and cache_folder().is_dir()


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="becoming another user needs root")
def test_an_ordinary_user_gets_the_same_view():
    def as_another_user(folder):
        os.setgroups([]), os.setgid(4321), os.setuid(4321)
        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1)
        try:
            overlay.build(folder / "space", [folder / "work"], [])
        except PermissionError:
            return 77
        os.chdir(folder / "work")
        overlay.join(os.getpid(), folder / "space")
        shutil.rmtree("logs")
        Path("/dev/shm", folder.name).touch()
        return os.system("mkdir logs && test ! -e logs/deep") != 0

    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "work/logs/deep").mkdir(parents=True)
        (folder / "space").mkdir()
        for path in folder, *folder.rglob("*"):
            os.chown(path, 4321, 4321)
        if not (child := os.fork()):
            try:
                os._exit(as_another_user(folder))
            finally:
                traceback.print_exc()
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        keeper._remove(folder / "space")
        if status == 77:
            pytest.skip("user namespaces are not allowed here")
        assert status == 0
        assert (folder / "work/logs/deep").is_dir() and not Path("/dev/shm", folder.name).exists()


def test_a_prompt_gets_enter_but_not_for_ever(scratch, run_script):
    ran = run_script(
        f"{NATIVE}\n    print(repr(input()))\n    while not input('name?'): pass", workers=1, scratch=scratch
    )
    assert ran.said("worker 0") == ["''"]
    assert "keeps asking 'name?'" in ran.failure.summary
