"""A converted asynchronous job, and what becomes of it when a task is lost."""

import re
from pathlib import Path

import pytest

from tfmigrate_sync.convert.convert import convert
from tfmigrate_sync.convert.output import write_folder
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job

SCRIPTS = Path(__file__).parents[1] / "fixtures" / "scripts"
FOR_EVER = "--steps=1000000"


@pytest.fixture(scope="module")
def script(launcher, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted")
    converted = convert(launcher, plan_job(Job(SCRIPTS / "long_async.py")), cwd=folder)
    assert converted.is_whole
    write_folder(folder, converted.files)
    return folder / converted.script


def numbers_read(output, worker):
    return [int(number) for number in re.findall(rf"worker {worker} read (\d+)", output)]


def test_a_killed_worker_ends_nothing_and_its_stream_goes_on(script, by_hand, tmp_path):
    by_hand.start(script, FOR_EVER, workers=2, ps=2).wait_for("worker 1 read 11\n")
    by_hand.tasks["worker", 1].kill()
    by_hand.wait_for(f"worker 1 read {numbers_read(by_hand.output, 1)[-1] + 40}\n")
    (tmp_path / "enough").touch()
    assert by_hand.end() == 0, by_hand.output
    for worker in 0, 1:
        numbers = numbers_read(by_hand.output, worker)
        assert numbers == list(range(worker, 2 * len(numbers), 2))


def test_a_killed_ps_fails_the_job_which_then_resumes(script, by_hand):
    by_hand.start(script, FOR_EVER, workers=2).wait_for("worker 0 read 40\n")
    by_hand.tasks["ps", 0].kill()
    assert by_hand.end() == 1, by_hand.output
    assert "Parameter server 0 is gone" in by_hand.output
    assert by_hand.start(script, "--steps=1", workers=2).end() == 0, by_hand.output
    starts = set(re.findall(r"starts at (\d+)", by_hand.output))
    assert len(starts) == 1
    assert int(starts.pop()) >= 10


def test_it_starts_its_own_cluster_and_one_workers_error_ends_it(script, by_hand):
    assert by_hand.start(script, FOR_EVER, "--fails=1").end() == 1
    assert numbers_read(by_hand.output, 1) == [1]
    assert "Worker 1 failed: planted" in by_hand.output
