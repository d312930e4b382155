"""`convert` on TensorFlow 2 scripts, and what `run` says of their faults."""

import json
from pathlib import Path

import pytest

from tfmigrate_sync.launch import supervisor
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job
from tfmigrate_sync.repair.trial import try_out

FIXTURES = Path(__file__).parents[1] / "repair" / "fixtures"
FAULTY = """
    import json, os
    import tensorflow as tf

    hosts = {"worker": ["one.invalid:1", "two.invalid:1", "three.invalid:1"][:2]}
    config = {"cluster": hosts, "task": {"type": "worker", "index": 0}}
    os.environ["TF_CONFIG"] = json.dumps(config)
    data = tf.data.TextLineDataset("numbers.txt").map(lambda line: [tf.strings.to_number([line])] * 2)
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(1,))])
    model.compile(tf.keras.optimizers.SGD(lr=0.01), "mse")
    model.fit(data.shuffle(4).batch(2), verbose=0)
    if config["task"]["index"] == 0:
        model.save("line.keras")
"""


def write_notebook(*sources):
    cells = [{"cell_type": "code", "metadata": {}, "source": source} for source in sources]
    Path("job.ipynb").write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))


def test_a_script_with_every_fault_is_repaired_and_trains(command, write_script, tmp_path):
    write_script(FAULTY)
    write_script("1\n2\n3\n4\n", "numbers.txt")
    code, out, err = command("convert", "train.py")
    assert code == 0, out + err
    codes = sorted(line.split()[2] for line in out.splitlines() if " CHANGED " in line)
    assert codes == ["TM201", "TM203", "TM204", "TM205", "TM206", "TM207", "TM208", "TM209"]
    assert "pip install tf-keras" in out and "\ntrains: " in out
    assert not list(tmp_path.rglob("line.keras"))
    assert command("check", "train_tf2")[0] == 0


def test_a_trial_hides_no_fault_and_notices_workers_that_train_apart(launcher, write_script):
    late = try_out(launcher, plan_job(Job(FIXTURES / "late_strategy" / "before.py")), keras_2=False)
    assert "Collective ops must be configured" in late.failure.summary
    apart = write_script("""
        import tensorflow as tf
        index = tf.distribute.MultiWorkerMirroredStrategy().cluster_resolver.task_id
        weight = tf.Variable(1.0)
        with tf.GradientTape() as tape:
            loss = weight * (index + 1.0)
        weight.assign_sub(tape.gradient(loss, weight))
    """)
    assert "different weights" in try_out(launcher, plan_job(Job(apart)), keras_2=False).doubt


def test_run_names_the_typo_behind_a_failure_by_its_cell(command):
    write_notebook(
        "%%writefile shapes.py\nSIZE = 3",
        "!pip install tensorflow\nimport tensorflow as tf\nimport shapes",
        "strategy = tf.distribute.MultiWorkerMirroredStrategy()\nprint('size', shapes.SIZE)\nstratgy.scope()",
    )
    code, out, err = command("run", "--workers", 1)
    assert (code, out) == (1, "worker 0 | size 3\n")
    assert "    stratgy.scope()\n" in err and "failed at job.ipynb:cell 3:3: NameError" in err
    assert err.endswith("did you mean `strategy`?\n")


def test_run_shows_the_finding_behind_a_stall(command, write_script, monkeypatch):
    monkeypatch.setattr(supervisor, "NOTICE", 1)
    write_script("""
        import os, threading, time
        import tensorflow as tf

        def leave():
            while not os.path.exists("told"):
                time.sleep(0.2)
            os._exit(1)

        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        if strategy.cluster_resolver.task_id == 0:
            threading.Thread(target=leave, daemon=True).start()
            strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), None)
    """)
    said = []

    def say(self, message, details=""):
        said.append(message)
        if "TM203" in message:
            Path("told").touch()

    monkeypatch.setattr("tfmigrate_sync.cli.console.Console.say", say)
    assert command("run")[0] == 1
    assert any(message.startswith("train.py:12:5: TM203 only the chief") for message in said)


def test_mistyped_arguments_and_curly_quotes_are_named(command, write_script):
    write_script((Path(__file__).parents[1] / "fixtures" / "cases" / "uneven_steps" / "train.py").read_text())
    code, _, err = command("run", "--dry-run", "train.py", "--", "--task_index==2")
    assert (code, err) == (
        2,
        "tfmigrate: the argument `--task_index==2` has one `=` too many; write `--task_index=2`\n",
    )
    assert "did you mean `--fault`?" in command("run", "--dry-run", "train.py", "--", "--faultt=kill")[2]
    write_script("job = \u201cps\u201d")
    assert "train.py:1:7: TM002 " in command("run", "--dry-run", "train.py")[2]


@pytest.mark.slow
def test_a_legacy_notebook_comes_back_as_a_notebook(command):
    source = (Path(__file__).parents[1] / "fixtures" / "cases" / "uneven_steps" / "train.py").read_text()
    starts = "%%bash\npython train.py --job_name=ps &\npython train.py --job_name=worker --task_index=0"
    write_notebook(f"%%writefile train.py\n{source}", starts)
    code, out, err = command("convert", "job.ipynb")
    assert code == 0 and "\nequal: " in out, out + err
    script, start = ("".join(cell["source"]) for cell in json.loads(Path("job_tf2/job.ipynb").read_text())["cells"])
    assert script == f"%%writefile train.py\n{Path('job_tf2/train.py').read_text()}"
    assert start == "!tfmigrate run --workers 3 train.py"
