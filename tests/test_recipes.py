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
CONVERSIONS = {f"{path.parent.name}/train_tf2": ((), None) for path in sorted(RECIPES.glob("*/train.py"))}
CONVERSIONS["sync_and_async/train_sync_tf2"] = ("--mode", "sync"), "ps"


@pytest.mark.parametrize("name", CONVERSIONS)
def test_conversion_is_current_and_equal(name, launcher, mnist_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, (arguments, strategy) = RECIPES / name, CONVERSIONS[name]
    job = Job(Path(shutil.copy(folder.with_name("train.py"), tmp_path)), arguments, mnist=mnist_folder)
    converted = convert(launcher, plan_job(job), strategy=strategy)
    if os.environ.get("UPDATE_FIXTURES"):
        write_folder(folder, converted.files)
    assert {path: (folder / path).read_text(encoding="utf-8") for path in converted.files} == converted.files
    assert converted.is_whole
    verdict = verify(launcher, job, folder / "train.py")
    assert verdict.word == "equal", verdict


@pytest.mark.slow
def test_the_first_recipe_learns_before_and_after_conversion(run_script):
    for script in ("train.py", "train_tf2/train.py"):
        ran = run_script(RECIPES / "synchronous_sgd" / script, workers=3).succeeded()
        assert float(re.search(r"test accuracy (\S+)", ran.output)[1]) > 0.9
