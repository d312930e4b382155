"""Fixtures for tests that run real clusters. TensorFlow is imported once, in the launcher's fork server."""

import gzip
import struct
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.launcher import Launcher
from tfmigrate_sync.launch.outcome import Outcome

# A task finds a probe that is defined in a test module by that module's name, which begins with `tests.`.
sys.path.append(str(Path(__file__).parents[1]))

PATIENCE = 60  # seconds; turns a hang into a failure that says where each task waits


@dataclass
class Ran:
    outcome: Outcome
    lines: list[tuple[str, str]]  # task name, line

    @property
    def failure(self):
        return self.outcome.failure

    @property
    def results(self):
        return self.outcome.results

    @property
    def output(self):
        return "\n".join(f"{task} | {line}" for task, line in self.lines)

    def said(self, task):
        return [line for name, line in self.lines if name == task]

    def succeeded(self):
        """Asserts it, and returns this run."""
        assert not self.failure, f"{self.output}\n{self.failure.details}\n{self.failure.task}: {self.failure.summary}"
        return self


@pytest.fixture(scope="session")
def launcher():
    with Launcher() as started:
        yield started


@pytest.fixture
def write_script(tmp_path):
    """write_script(text, name="train.py") dedents the text into the test's folder and returns the path."""

    def write(text, name="train.py"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


@pytest.fixture
def run_script(launcher, write_script, tmp_path):
    """run_script(text or path, *arguments, workers=..., probe=...) runs a job in the test's folder; returns a Ran."""
    from tfmigrate_sync.launch.plan import plan_job

    def run(script, *arguments, ps=None, workers=None, mnist=None, max_steps=None, **options):
        path = script if isinstance(script, Path) else write_script(script)
        plan = plan_job(Job(path, arguments, ps, workers, mnist, max_steps))
        lines = []
        options = {"cwd": tmp_path, "patience": PATIENCE, "on_line": lambda *line: lines.append(line)} | options
        return Ran(launcher.run(plan, **options), lines)

    return run


@pytest.fixture(scope="session")
def mnist_folder(tmp_path_factory):
    """Generated idx files, 6,000 and 1,000 images, whose label says which rows are bright. Do not change them."""
    folder = tmp_path_factory.mktemp("mnist")
    random = np.random.default_rng(0)
    for part, count in ("train", 6000), ("t10k", 1000):  # the old reader sets 5,000 aside for validation
        labels = random.integers(10, size=count, dtype=np.uint8)
        images = random.integers(64, size=(count, 28, 28), dtype=np.uint8)
        images[np.arange(28) // 2 == labels[:, None] + 2] += 191
        for name, array in ("images-idx3", images), ("labels-idx1", labels):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes(), compresslevel=1))
    return folder
