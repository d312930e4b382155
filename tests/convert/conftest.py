import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from tfmigrate_sync.convert.convert import convert
from tfmigrate_sync.convert.output import write_folder
from tfmigrate_sync.convert.rewrite import Converted
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job
from tfmigrate_sync.verify import verify


@dataclass
class Result:
    job: Job
    converted: Converted
    script: Path  # the converted one
    launcher: object

    @property
    def text(self):
        return self.converted.files[self.converted.script]

    @property
    def left(self):
        return [(remark.location.line, remark.message) for remark in self.converted.remarks if remark.code == "LEFT"]

    def assert_equal(self):
        assert not self.left
        verdict = verify(self.launcher, self.job, self.script)
        assert verdict.word == "equal", verdict


@pytest.fixture
def convert_script(launcher, write_script, tmp_path, monkeypatch):
    """convert_script(text or path, *arguments, workers=...) converts a copy in the test's folder."""
    monkeypatch.chdir(tmp_path)

    def run(source, *arguments, strategy=None, **options):
        if not isinstance(source, Path):
            script = write_script(source)
        else:
            script = source if source.is_relative_to(tmp_path) else Path(shutil.copy(source, tmp_path))
        job = Job(script, arguments, **options)
        converted = convert(launcher, plan_job(job), strategy=strategy)
        folder = script.with_name(f"{script.stem}_tf2")
        write_folder(folder, converted.files)
        return Result(job, converted, folder / converted.script, launcher)

    return run
