"""A converted script takes over from the files that its original left."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from tfmigrate_sync.convert.bundle import bundle
from tfmigrate_sync.convert.output import write_folder

SCRIPTS = Path(__file__).with_name("fixtures") / "scripts"

# Notes what TensorBoard and a Saver would find in a folder.
INSPECT = """
    import glob, pickle, sys
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    found = {}
    for folder in sys.argv[1:]:
        reader = tf.train.load_checkpoint(folder)
        events = tf.data.TFRecordDataset(glob.glob(folder + "/events.*"))
        values = [value for event in events for value in tf.compat.v1.Event.FromString(event.numpy()).summary.value]
        tensors = {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
        found[folder] = tensors, {value.tag for value in values}
    with open("found", "wb") as file:
        pickle.dump(found, file)
"""


@pytest.fixture
def inspect(run_script, write_script, tmp_path):
    """inspect(*folders) gives, for each, the tensors of its latest checkpoint and the tags of its summaries."""

    def run(*folders):
        run_script(write_script(INSPECT, "inspect_folders.py"), *folders, workers=1).succeeded()
        return pickle.loads((tmp_path / "found").read_bytes()).values()

    return run


def checkpoints_in(folder):
    return {path.name.partition(".")[2].partition(".")[0] for path in folder.glob("model.ckpt*")}


def test_goes_on_from_the_originals_checkpoint_as_the_original_would(convert_script, run_script, inspect, tmp_path):
    result = convert_script(SCRIPTS / "resumes.py", "--folder=first")
    assert not result.left
    run_script(result.job.script, "--folder=first").succeeded()
    for copy in "old", "new":
        shutil.copytree(tmp_path / "first", tmp_path / copy, ignore=shutil.ignore_patterns("events.*"))
        state = tmp_path / copy / "checkpoint"
        state.write_text(state.read_text().replace(str(tmp_path / "first"), str(tmp_path / copy)))
    run_script(result.job.script, "--folder=old").succeeded()
    run_script(result.script, "--folder=new", workers=2).succeeded()

    (theirs, their_tags), (ours, our_tags) = inspect("old", "new")
    assert ours.keys() == theirs.keys()
    assert ours["global_step"] == 8
    for name, value in theirs.items():
        np.testing.assert_allclose(ours[name], value, rtol=1e-4, atol=1e-6, err_msg=name)
    assert our_tags == their_tags - {"global_step/sec"}
    assert {"scores/loss", "scores_1/loss", "a_b"} <= our_tags
    assert checkpoints_in(tmp_path / "new") == checkpoints_in(tmp_path / "old") == {"ckpt-6", "ckpt-8"}


def test_a_saver_reads_the_format_of_0x_and_survives_a_kill_at_any_point(run_script, write_script, tmp_path):
    write_folder(tmp_path / "job", bundle({"checkpoints.Saver", "weights.variable"}))
    script = """
        import itertools, os, shutil
        import tensorflow as tf
        from tf2_support import checkpoints, weights

        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        w = weights.variable([0.0], name="w")
        os.mkdir("single")
        tf.raw_ops.Save(filename="single/model-1", tensor_names=["w"], data=[tf.constant([1.0])])
        saver = checkpoints.Saver(max_to_keep=1)
        saver.restore("single/model-1")
        assert w.numpy() == [1.0]
        saver.recover_last_checkpoints(["single/model-1"])
        saver.save("single/model", 2)
        assert not os.path.exists("single/model-1")

        cell = weights.named("rnn/multi_rnn_cell/cell_1/gru_cell/gates/bias/Adam", [0.0])
        earlier = ["RNN/MultiRNNCell/Cell1/GRUCell/Gates/Linear/Bias/Adam", cell.name[:-2].replace("bias", "biases")]
        for value, name in enumerate(earlier, 1):
            tf.raw_ops.Save(filename="single/cell", tensor_names=[name], data=[tf.constant([float(value)])])
            checkpoints.Saver([cell]).restore("single/cell")
            assert cell.numpy() == [value]

        class Killed(BaseException):
            pass

        def mortal(function, ruin=lambda **_: None):
            def call(*args, **kwargs):
                if next(clock) == 0:
                    ruin(**kwargs)
                    raise Killed
                return function(*args, **kwargs)
            return call

        def half_write(prefix, **_):
            with open(prefix + ".data-00000-of-00001", "w") as file:
                file.write("torn")

        tf.raw_ops.SaveV2 = mortal(tf.raw_ops.SaveV2, half_write)
        tf.io.gfile.rename, tf.io.gfile.remove = mortal(tf.io.gfile.rename), mortal(tf.io.gfile.remove)
        for step in 1, 2:  # over the earlier checkpoint, and beside it
            for life in itertools.count():
                shutil.rmtree("run", ignore_errors=True)
                saver, clock = checkpoints.Saver(max_to_keep=1), itertools.count(1)
                w.assign([1.0])
                saver.save("run/model", 1)
                w.assign([2.0])
                clock = itertools.count(-life)
                try:
                    saver.save("run/model", step)
                    break
                except Killed:
                    print(step, tf.train.load_variable("run", "w"))
            print(*sorted(os.listdir("run")))
    """
    said = run_script(write_script(script, "job/train.py"), workers=1).succeeded().said("worker 0")
    listings = [line for line in said if "[" not in line]
    assert listings == [f"checkpoint model-{step}.data-00000-of-00001 model-{step}.index" for step in (1, 2)]
    assert set(said) - set(listings) == {"1 [1.]", "1 [2.]", "2 [1.]", "2 [2.]"}
