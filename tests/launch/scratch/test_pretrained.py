import runpy
import sys

import pytest

from tfmigrate_sync.launch.scratch.pretrained import needs_result


class Tolerant:
    def restore(self, *arguments):
        pass


class Saver:
    restore = Tolerant.restore


@pytest.mark.parametrize(
    ("text", "is_needed"),
    [
        ("saver.restore('é', latest('a'))", True),
        ("path = latest('a')\nprint(path)\nsaver.restore(0,\n    path)", True),
        ("def f():\n    state = latest('a')\n    saver.restore(0, state.upper())\nf()\nif not 'state': pass", True),
        ("path = latest('a')\nif not path:\n    raise ValueError\nsaver.restore(0, path)", True),
        ("path = latest('a')\nif path:\n    saver.restore(0, path)\nelse:\n    exit(1)", True),
        ("pretrained_dir = 'a'\nif latest(pretrained_dir): pass", True),
        ("path = latest('a')\nif path and path.upper():\n    saver.restore(0, path)", False),
        ("try:\n    saver.restore(0, latest('a'))\nexcept ValueError:\n    pass", False),
        ("print(latest('a'))", False),
        ("checkpoint.restore(latest('a'))", False),
        ("def find():\n    return latest('a')\nif find(): pass", False),
    ],
)
def test_only_a_script_that_cannot_begin_without_the_checkpoint_needs_it(write_script, text, is_needed):
    answers = []

    def latest(folder):
        answers.append(needs_result(sys._getframe(1), Tolerant))
        return folder

    runpy.run_path(str(write_script(text)), {"latest": latest, "saver": Saver(), "checkpoint": Tolerant()})
    assert answers == [is_needed]
