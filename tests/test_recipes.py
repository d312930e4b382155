"""The checked-in conversions are what `convert` writes today. UPDATE_FIXTURES=1 writes them anew."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tfmigrate_sync.convert.convert import convert
from tfmigrate_sync.convert.output import write_folder
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job
from tfmigrate_sync.verify import verify

RECIPES = Path(__file__).parents[1] / "recipes"


@pytest.mark.parametrize("name", sorted(path.parent.name for path in RECIPES.glob("*/train.py")))
def test_conversion_is_current_and_equal(name, launcher, mnist_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = Job(Path(shutil.copy(RECIPES / name / "train.py", tmp_path)), mnist=mnist_folder)
    converted = convert(launcher, plan_job(job))
    folder = RECIPES / name / "train_tf2"
    if os.environ.get("UPDATE_FIXTURES"):
        write_folder(folder, converted.files)
    assert {path: (folder / path).read_text(encoding="utf-8") for path in converted.files} == converted.files
    assert converted.is_whole
    verdict = verify(launcher, job, folder / "train.py")
    assert verdict.word == "equal", verdict


def test_the_first_recipe_learns_before_and_after_conversion(run_script):
    for script in ("train.py", "train_tf2/train.py"):
        ran = run_script(RECIPES / "synchronous_sgd" / script, workers=3).succeeded()
        assert float(re.search(r"test accuracy (\S+)", ran.output)[1]) > 0.9
