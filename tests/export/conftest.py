import random
import shutil
from pathlib import Path

import pytest

from tfmigrate_sync.cli.main import main

PIECES = [
    " ",
    "'",
    '"',
    "$",
    "$$",
    "$HOME",
    "$(HOME)",
    "`id`",
    "\\",
    "\n",
    "\r\n",
    "#",
    ": ",
    "é",
    "😀",
    "\x85",
    "*",
    "(",
]


@pytest.fixture
def awkward_arguments():
    chance = random.Random(0)
    return ["", "y", "1e3", "--", *("".join(chance.choices(PIECES, k=chance.randint(1, 5))) for _ in range(200))]


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    """Runs `tfmigrate export` in a folder with an awkward name, which holds a legacy train.py and a mirrored one."""
    folder = tmp_path / "my cours $é"
    folder.mkdir()
    shutil.copy(Path(__file__).parents[1] / "fixtures/cases/rmsprop_decay/train.py", folder)
    (folder / "mirrored.py").write_text("import tensorflow as tf, psutil\ntf.distribute.MultiWorkerMirroredStrategy()")
    (folder / "coordinated.py").write_text(
        "import tensorflow as tf\n"
        "tf.distribute.ParameterServerStrategy(tf.distribute.cluster_resolver.TFConfigClusterResolver())"
    )
    monkeypatch.chdir(folder)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda *words: (main(["export", *map(str, words)]), *capsys.readouterr())
