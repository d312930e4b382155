"""The same calls give what TensorFlow 0.12.1 and 1.15.5 gave. fixtures/evaluate.py wrote the JSON files on those."""

import functools
import json
import shutil
from pathlib import Path

import pytest

from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = {path.stem: json.loads(path.read_text()) for path in sorted(FIXTURES.glob("calls_*.json"))}


@pytest.fixture(scope="module")
def results(launcher, tmp_path_factory):
    @functools.cache
    def of(release):
        folder = tmp_path_factory.mktemp(release)
        shutil.copy(FIXTURES / "evaluate.py", folder)
        shutil.copy(FIXTURES / f"{release}.py", folder / "calls.py")
        lines = []
        plan = plan_job(Job(folder / "evaluate.py"))
        outcome = launcher.run(plan, cwd=folder, patience=60, on_line=lambda _, line: lines.append(line))
        assert not outcome.failure, lines
        return json.loads((folder / "results.json").read_text())

    return of


def roughly(value):
    if isinstance(value, list):
        return [roughly(item) for item in value]
    return pytest.approx(value, rel=1e-5, abs=1e-6) if isinstance(value, float) else value


@pytest.mark.parametrize(("release", "call"), [(release, call) for release in EXPECTED for call in EXPECTED[release]])
def test_a_call_gives_what_it_gave(results, release, call):
    assert results(release)[call] == roughly(EXPECTED[release][call]), results(release)[call]
