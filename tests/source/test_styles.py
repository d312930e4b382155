"""Each file of fixtures/styles learns its role in another way. Its first line holds the job and what to expect.

The plan is judged by Python itself: every planned task is run, with a stub for TensorFlow that reports what it got.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.plan import plan_job

FIXTURES = Path(__file__).parent / "fixtures"


def facts_of(task):
    environment = os.environ | task.environment | {"PYTHONPATH": str(FIXTURES / "stub")}
    command = [sys.executable, "-B", task.script, *task.arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, f"{task}\n{done.stderr}"
    reports = [json.loads(line.removeprefix("FACTS")) for line in done.stdout.splitlines() if line.startswith("FACTS")]
    assert sum("job" in report for report in reports) == 1
    return {name: value for report in reports for name, value in report.items()}


@pytest.mark.parametrize("script", sorted(FIXTURES.glob("styles/*.py")), ids=lambda path: path.stem)
def test_every_task_takes_its_place(script):
    case = json.loads(script.read_text().partition("\n")[0].removeprefix("#"))
    plan = plan_job(Job(script, tuple(case.get("arguments", ())), case.get("ps"), case.get("workers")))
    assert plan.counts == case["counts"]
    if "inputs" in case:
        assert {each.name: each.meaning for each in plan.inputs} == case["inputs"]

    ports = iter(range(5000, 6000))
    cluster = {job: [f"localhost:{next(ports)}" for _ in range(count)] for job, count in plan.counts.items()}
    tasks = plan.tasks(cluster)
    assert [(task.job, task.index) for task in tasks] == [(job, i) for job in cluster for i in range(len(cluster[job]))]
    for task in tasks:
        facts = facts_of(task)
        assert (facts["job"], facts["index"]) == (task.job, task.index)
        assert {job: len(hosts) for job, hosts in facts["cluster"].items()} == plan.counts
        assert "invalid" not in json.dumps(facts)
        if "is_chief" in facts:
            assert facts["is_chief"] == ((task.job, task.index) == ("chief" if "chief" in cluster else "worker", 0))
        if "replicas" in case:
            assert facts["replicas"] == case["replicas"]
