import os
import random
from pathlib import Path

import pytest

from tfmigrate_sync.launch.scratch.portable.view import View


def tree(names_in, read, path):
    if not os.path.isdir(read(path)):
        return Path(read(path)).read_text()
    return {name: tree(names_in, read, path / name) for name in names_in(path)}


def append(path):
    with open(path, "a") as file:
        file.write("more")


def succeeds(act, *paths):
    try:
        act(*paths)
    except OSError:
        return False
    return True


@pytest.mark.parametrize("seed", range(20))
def test_the_view_behaves_like_a_real_folder_and_leaves_its_own_alone(tmp_path, seed):
    real, lower = tmp_path / "real", tmp_path / "lower"
    for root in real, lower:
        for name in "a/a/a", "a/b", "b/c", "c":
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(name)
    before = tree(os.listdir, str, lower)
    view = View(tmp_path / "space", [])
    acts = [
        (lambda path, _: os.mkdir(path), lambda path, _: os.mkdir(view.to_write(path))),
        (lambda path, _: append(path), lambda path, _: append(view.to_write(path))),
        (lambda path, _: os.remove(path), lambda path, _: view.remove(path, folder=False)),
        (lambda path, _: os.rmdir(path), lambda path, _: view.remove(path, folder=True)),
        (os.rename, view.rename),
    ]
    draw = random.Random(seed)
    for _ in range(60):
        directly, through_view = draw.choice(acts)
        names = ["/".join(draw.choices("abc", k=draw.randint(1, 3))) for _ in range(2)]
        expected = succeeds(directly, *(real / name for name in names))
        assert succeeds(through_view, *(lower / name for name in names)) == expected, (through_view, names)
        assert tree(view.names_in, view.to_read, lower) == tree(os.listdir, str, real)
    assert tree(os.listdir, str, lower) == before
