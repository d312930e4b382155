"""Each fixture is a script before and after its repair. UPDATE_FIXTURES=1 writes the second anew."""

import os
from pathlib import Path

import pytest

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.repair.repair import repair
from tfmigrate_sync.source.program import load_program

FIXTURES = Path(__file__).parent / "fixtures"
MODEL = """\
import os, sys
import tensorflow as tf
import tf_keras as keras
strategy = tf.distribute.MultiWorkerMirroredStrategy()
is_chief = strategy.cluster_resolver.task_id == 0
with strategy.scope():
    model = keras.Sequential()
    model.compile()
"""


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURES.iterdir()))
def test_the_repair_is_whole_and_needs_no_second(name):
    repaired, after = repair(load_program(FIXTURES / name / "before.py")), FIXTURES / name / "after.py"
    if os.environ.get("UPDATE_FIXTURES"):
        after.write_text(repaired.files[repaired.script])
    assert repaired.files[repaired.script] == after.read_text()
    assert repaired.is_whole and repaired.remarks
    assert repair(load_program(after)).remarks == []


def test_a_fault_that_another_hid_is_reported_on_its_original_line():
    repaired = repair(load_program(FIXTURES / "fixed_index" / "before.py"))
    assert [(each.location.line, each.message[:5]) for each in repaired.remarks] == [(10, "TM201"), (20, "TM203")]
    assert repaired.files[Path("requirements.txt")].split()[-1] == "tf-keras"


@pytest.mark.parametrize(
    "source",
    [
        MODEL + "if not is_chief:\n    sys.exit()\nmodel.save('x')",
        MODEL + "keeps = is_chief and not os.environ.get('DRY')\nif keeps:\n    model.save('x')",
        MODEL + "if is_chief:\n    data = [1]\n    model.evaluate(data)",
        MODEL.replace("import tf_keras as keras", "import keras") + "keras.ops.sum(1)\nmodel.fit()",
        "import tensorflow as tf\nsize = tf.constant(1)\ntf.distribute.MultiWorkerMirroredStrategy(None, size)",
    ],
    ids=["early exit", "not only the role", "the chief's own data", "Keras 3 only", "depends on the operation"],
)
def test_what_is_not_sure_is_left_as_it_was(source, write_script):
    repaired = repair(load_program(write_script(source)))
    assert [(each.code, each.location.line) for each in repaired.remarks] == [("LEFT", source.count("\n") + 1)]
    assert repaired.files[repaired.script] == source


def test_a_typo_is_not_guessed_at(write_script):
    with pytest.raises(Refusal, match=r"train.py:9:1: .*does not guess.*did you mean `model`"):
        repair(load_program(write_script(MODEL + "modle.fit()")))


def test_noqa_keeps_a_line_as_it_is(write_script):
    assert repair(load_program(write_script(MODEL + "if is_chief:\n    model.save('x')  # noqa: TM203"))).remarks == []
