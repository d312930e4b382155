import json
from collections import defaultdict
from pathlib import Path

import pytest

from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(scope="session")
def reports_of(launcher, tmp_path_factory):
    """Runs a script of fixtures/ that prints `REPORT [name, value]`, and returns {name: [each worker's value]}."""

    def run(name, *arguments, probe=None, **job):
        lines = []
        outcome = launcher.run(
            plan_job(Job(FIXTURES / name, arguments, **job)),
            cwd=tmp_path_factory.mktemp("job"),
            patience=60,
            probe=probe,
            on_line=lambda task, line: lines.append((task, line)),
        )
        assert not outcome.failure, f"{lines[-20:]}\n{outcome.failure.summary}\n{outcome.failure.details}"
        reports = defaultdict(list)
        for _, line in sorted(lines, key=lambda pair: pair[0]):
            if line.startswith("REPORT "):
                key, value = json.loads(line.removeprefix("REPORT "))
                reports[key].append(value)
        return dict(reports)

    return run
