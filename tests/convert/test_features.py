"""Ways of training that no rule's own fixture has room for, and the support package as a whole."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from tfmigrate_sync.convert import support
from tfmigrate_sync.convert.bundle import bundle
from tfmigrate_sync.convert.output import write_folder
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.verify import compare

SCRIPTS = Path(__file__).with_name("fixtures") / "scripts"
SLOW_SCRIPTS = """contrib_cells contrib_helpers fed_datasets fed_gradients many_layers more_gradients numbered_inputs
    own_accumulators session_first single_examples slim_training supervisor_members two_datasets"""


@pytest.mark.parametrize("name", SLOW_SCRIPTS.split())
@pytest.mark.slow
def test_converts_to_an_equal_script(name, convert_script):
    convert_script(SCRIPTS / f"{name}.py").assert_equal()


@pytest.mark.parametrize("optimizer", ["lazy", "decayed"])
@pytest.mark.slow
def test_converts_decoders_and_random_fields(optimizer, convert_script):
    convert_script(SCRIPTS / "sequence_models.py", optimizer).assert_equal()


def test_an_exported_model_answers_as_the_script_does(convert_script, run_script, tmp_path):
    result = convert_script(SCRIPTS.parent / "exports" / "before.py")
    (said,) = [line for line in run_script(result.script, workers=2).succeeded().said("worker 0") if "guess" in line]
    serve = """
        import tensorflow as tf

        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        for folder, key in ("simple", "serving_default"), ("built", "predict"):
            loaded = tf.saved_model.load(folder)
            print("guess", loaded.signatures[key](rows=tf.constant([[1.0, 2.0, 3.0]] * 2))["guess"].numpy()[1, 0])
    """
    answers = [line for line in run_script(serve, workers=1).succeeded().said("worker 0") if "guess" in line]
    assert [float(line.split()[1]) for line in answers] == pytest.approx([float(said.split()[1])] * 2, rel=1e-5)


@pytest.mark.parametrize("path", sorted(Path(support.__file__).parent.rglob("[!_]*.py")), ids=lambda path: path.stem)
def test_a_bundle_holds_all_that_it_uses(path, tmp_path):
    names = [node.name for node in ast.parse(path.read_text()).body if hasattr(node, "name")]
    for name in {names[0], names[len(names) // 2], names[-1], "SavingLoop"} & set(names):
        files = bundle({f"{path.stem}.{name}"}, has_servers=path.parent.name == "servers")
        write_folder(tmp_path / name, files)
        imports = [node for text in files.values() for node in ast.parse(text).body if isinstance(node, ast.ImportFrom)]
        assert not any((node.module or "").startswith("tfmigrate") for node in imports)
        assert {alias.name for node in imports if node.level for alias in node.names} <= {file.stem for file in files}
    subprocess.run(
        [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", "--select=F", tmp_path], check=True
    )


@pytest.mark.slow
def test_verify_gives_up_when_both_programs_wait(launcher, write_script, tmp_path, monkeypatch):
    monkeypatch.setattr(compare, "STALL", 4)
    stuck = """
        import threading
        import tensorflow as tf

        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        threading.Event().wait()
    """
    verdict = compare.verify(launcher, Job(SCRIPTS / "more_gradients.py"), write_script(stuck), cwd=tmp_path)
    assert verdict.word == "not comparable"
    assert "stalled" in verdict.reason
