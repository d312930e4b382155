import pytest

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.discover import find_script

START = """\
import sys, tensorflow as tf
def start(job, index):
    return tf.train.Server(tf.train.ClusterSpec({"ps": ["a:1"], "worker": ["b:1", "c:1"]}), job, index)
"""
TRAIN = START + "if __name__ == '__main__':\n    tf.Session(start(sys.argv[1], int(sys.argv[2])).target)\n"
MIRRORED = "import tensorflow as tf\ntf.distribute.MultiWorkerMirroredStrategy()\n"


@pytest.mark.parametrize(
    "files",
    [
        {"main.py": TRAIN, "plot.py": "# draws a ClusterSpec\n", "broken.py": "def (", "main_tf2/main.py": MIRRORED},
        {"main.py": "from nodes import *\nstart(sys.argv[1], 0)", "nodes.py": START},
        {"main.py": "import lib.setup", "lib/setup.py": MIRRORED},
        {"main.py": "import setup", "setup.py": MIRRORED},
        {"main.py": TRAIN, "evaluate.py": "import main"},
        {"main.py": START + "tf.Session(start('worker', 0).target)", "ps.py": START + "start('ps', 0).join()"},
        {"main.py": TRAIN + "print 'old'"},
        {"main.py": TRAIN + "def (", "notes.py": ""},
    ],
    ids=["others", "module", "package", "imported", "importer", "entry files", "python 2", "its error is to show"],
)
def test_the_one_script_is_found(files, write_script, tmp_path):
    for name, text in files.items():
        write_script(text, name)
    assert find_script(tmp_path) == tmp_path / "main.py"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.py": TRAIN, "b.py": MIRRORED, "c.py": ""}, "several scripts .*: a.py, b.py$"),
        ({"a.py": "", "b.py": "import a"}, r"no script .* \(looked at a.py, b.py\)"),
        ({}, "it has no .py file"),
    ],
)
def test_several_or_none_are_listed(files, message, write_script, tmp_path):
    for name, text in files.items():
        write_script(text, name)
    with pytest.raises(Refusal, match=message):
        find_script(tmp_path)
