"""The notebook recipe, broken and repaired, in a real Jupyter kernel. UPDATE_FIXTURES=1 writes the repair anew."""

import os
import socket
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tfmigrate_sync.check.checker import check
from tfmigrate_sync.convert.notebook import with_notebook
from tfmigrate_sync.convert.output import write_folder
from tfmigrate_sync.repair.repair import repair
from tfmigrate_sync.source.program import load_program

RECIPE = Path(__file__).parents[2] / "recipes" / "keras_notebook"


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Runs a notebook's cells in the test's folder, and returns the pieces of output of the last."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    for name in "IPYTHONDIR", "JUPYTER_DATA_DIR":
        monkeypatch.setenv(name, str(tmp_path / ".jupyter"))

    def run(notebook):
        NotebookClient(notebook, timeout=600, startup_timeout=300, kernel_name="python3").execute(cwd=str(tmp_path))
        return [output.text for output in notebook.cells[-1].outputs]

    return run


def test_the_repair_is_current():
    assert [each.code for each in check([RECIPE / "train.ipynb"])] == ["TM207", "TM204", "TM206", "TM203", "TM202"]
    program, folder = load_program(RECIPE / "train.ipynb"), RECIPE / "train_tf2"
    repaired = repair(program)
    files = with_notebook(repaired, program.notebook, repaired.restarts).files
    if os.environ.get("UPDATE_FIXTURES"):
        write_folder(folder, files)
    assert {path: (folder / path).read_text(encoding="utf-8") for path in files} == files


@pytest.mark.slow
def test_the_repaired_notebook_trains_and_saves(execute, tmp_path):
    text = (RECIPE / "train_tf2" / "train.ipynb").read_text(encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        for port, free in ("24801", first), ("24802", second):
            text = text.replace(port, str(free.getsockname()[1]))
    nbformat.validate(notebook := nbformat.reads(text, 4))
    lines = "".join(execute(notebook)).splitlines()
    last = [line for line in lines if line.startswith("worker 1 | 32/32")][-1]
    assert float(last.split("accuracy: ")[1].split()[0]) > 0.9
    assert "worker 0 | saved rings.keras" in lines and (tmp_path / "rings.keras").is_file()


@pytest.mark.slow
def test_a_cell_runs_the_broken_script_with_tfmigrate_and_gets_its_output_as_it_comes(execute):
    notebook = nbformat.read(RECIPE / "train.ipynb", 4)
    notebook.cells[-1].source = "!tfmigrate run worker.py"
    pieces = execute(notebook)
    first, last = (
        next(at for at, piece in enumerate(pieces) if word in piece) for word in ("Epoch 1/3", "saved rings")
    )
    assert first < last
