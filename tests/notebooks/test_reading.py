"""Notebooks as they are read, checked and written back. Nothing here runs."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmigrate_sync.check.checker import check
from tfmigrate_sync.convert.notebook import with_notebook
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.repair.repair import repair
from tfmigrate_sync.source import magics
from tfmigrate_sync.source.discover import find_script
from tfmigrate_sync.source.launches import own_arguments, own_counts
from tfmigrate_sync.source.notebook import write_data_files
from tfmigrate_sync.source.program import load_program

MIRRORED = "%%writefile main.py\nimport tensorflow as tf\ntf.distribute.MultiWorkerMirroredStrategy()"
LEGACY = """%%writefile old.py
import tensorflow.compat.v1 as tf
for name in "job", "task", "rate":
    tf.flags.DEFINE_string(name, "0", "")
cluster = tf.train.ClusterSpec({"ps": ["localhost:1"], "worker": ["127.0.0.1:2", "127.0.0.2:3"]})
tf.train.Server(cluster, tf.flags.FLAGS.job, int(tf.flags.FLAGS.task))"""


def config(index, host="localhost"):
    return json.dumps({"cluster": {"worker": [f"{host}:1", f"{host}:2"]}, "task": {"type": "worker", "index": index}})


def setting(index, host="localhost"):
    return f"import os\nos.environ['TF_CONFIG'] = {config(index, host)!r}"


def places(path):
    return [(each.code, each.location.cell, each.location.line) for each in check([path])]


def sources(text):
    return ["".join(cell["source"]) for cell in json.loads(text)["cells"]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([setting(0), "!python main.py"], [("TM202", 3, 1)]),
        ([f"%env TF_CONFIG={config(0)}", "%run main.py"], [("TM202", 3, 1)]),
        ([f"!TF_CONFIG='{config(0)}' python3 -u main.py > log 2>&1"], [("TM202", 2, 1)]),
        ([setting(0), "!python main.py", setting(1), "!python main.py"], [("TM202", 3, 1)]),
        ([setting(0), "%%bash --bg\npython main.py &> log", "%%bash\npython main.py"], [("TM202", 4, 2)]),
        ([setting(0), "%%bash --bg\npython main.py &> log", setting(1), "%%bash\npython main.py"], []),
        (
            [f"%%bash\nexport TF_CONFIG='{config(0)}'\npython main.py &\nTF_CONFIG='{config(1)}' \\\n python main.py"],
            [],
        ),
        ([setting(0, "elsewhere"), "!python main.py"], []),
        ([setting(0), "for _ in range(2):\n    !python main.py &"], []),
        ([setting(0), "import subprocess\nsubprocess.Popen(['python', 'main.py'])", "!python main.py"], []),
        (["!python main.py"], []),
    ],
)
def test_tasks_that_are_never_started(cells, expected, write_notebook):
    assert places(write_notebook(MIRRORED, *cells)) == expected


def test_a_legacy_scripts_tasks_arguments_and_typos(write_notebook):
    started = "%%bash\npython old.py --job=ps &\npython old.py --job worker --task=0 --rate=2"
    path = write_notebook(LEGACY, started)
    assert (places(path), own_arguments(load_program(path))) == ([("TM202", 2, 3)], ("--rate=2",))
    for typo in "--task==1", "--task=1 --rat3=1", "\u2014task=1":
        assert places(write_notebook(LEGACY, f"!python old.py --job=worker {typo}"))[0] == ("TM004", 2, 1)


def test_ipythons_own_lines_are_no_errors_and_places_are_the_cells(write_notebook, tmp_path):
    path = write_notebook(
        "!pip install \\\n  tensorflow\n%matplotlib inline\npip install x\nlen?",
        "from __future__ import division\nfiles = !ls\ntotal = (7\n% 2)",
        "%%time\ntext = '''\n!not a command\n'''\nif files:\n    !ls\ndisplay(total, txet)",
        "%%html\n<b>",
        "\n%%writefile a.py\nx = 1",
        "%%writefile -a a.py\nprint(x, y)",
    )
    assert places(path) == [("TM003", 3, 7), ("TM003", 6, 2)]
    assert not (tmp_path / "a.py").exists()


LINES = ["x = (1", "% 2)", "!ls", "  !ls \\", "'''", "%env A=b", "y = !ls", "%time f()", "# !no", "", "a != b"]


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(LINES), max_size=8))
def test_translated_lines_come_back_as_they_were_typed(lines):
    back = [magics.restored(line) for line in magics.as_python(lines)]
    assert [line.strip() for line in back] == [line.strip() for line in lines]


def test_the_job_is_the_script_that_is_started(write_notebook, tmp_path):
    path = write_notebook("%%writefile plot.py\nprint(1)", MIRRORED, setting(0), "!python main.py\n!python plot.py")
    program = load_program(find_script(tmp_path))
    assert (program.script, program.notebook.path, own_counts(program)) == (tmp_path / "main.py", path, {"worker": 2})


def test_a_data_file_is_written_but_never_replaced(write_notebook, tmp_path):
    write_data_files(write_notebook("%%writefile hosts.txt\na:1"))
    with pytest.raises(Refusal, match=r"cell 1:2: .*other content"):
        write_data_files(write_notebook("%%writefile hosts.txt\nb:1"))
    assert (tmp_path / "hosts.txt").read_text() == "a:1\n"


def test_a_repair_keeps_the_cells_and_their_magics(write_notebook, tmp_path):
    cells = ["!pip install tensorflow", "import tensorflow as tf", "%%time\ndata = tf.range(3)"]
    path = write_notebook(*cells, "strategy = tf.distribute.MultiWorkerMirroredStrategy()\n%time print(data)", "data")
    program = load_program(path)
    repaired = with_notebook(repair(program), program.notebook, [])
    strategy = "strategy = tf.distribute.MultiWorkerMirroredStrategy()"
    expected = [*cells[:2], f"%%time\n{strategy}\n\ndata = tf.range(3)", "%time print(data)", "data"]
    assert sources(repaired.files[path.relative_to(tmp_path)]) == expected
