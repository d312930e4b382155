import random
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest

from tfmigrate_sync.cluster import slurm
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch.job import Job

LEGACY = Path(__file__).parents[1] / "fixtures/cases/rmsprop_decay/train.py"


def variables(tasks, node=0, rank=0, job=7):
    """The nodes have numeric names, which need no name server."""
    return {
        "SLURM_STEP_NODELIST": f"192.0.2.[9-{8 + len(tasks)}]",
        "SLURM_STEP_TASKS_PER_NODE": ",".join(map(str, tasks)),
        "SLURM_NODEID": str(node),
        "SLURM_LOCALID": str(rank),
        "SLURM_JOB_ID": str(job),
    }


def test_lists_are_expanded_as_scontrol_does():
    assert slurm.expand_nodes("n[9-10],gpu[09-10,012],solo") == ["n9", "n10", "gpu09", "gpu10", "gpu012", "solo"]
    assert slurm.expand_nodes("r[1-2]n[1,3]") == ["r1n1", "r1n3", "r2n1", "r2n3"]
    assert slurm.expand_counts("2(x3),1,4(x2)") == [2, 2, 2, 1, 4, 4]


@pytest.mark.parametrize("seed", range(3))
def test_the_tasks_of_a_step_agree_on_a_cluster_with_a_place_for_each(seed):
    tasks = random.Random(seed).choices([1, 2, 3], k=2 + seed % 2)
    slots = [(node, rank) for node, count in enumerate(tasks) for rank in range(count)]
    found = [slurm.assign(Job(LEGACY), variables(tasks, *slot), None) for slot in slots]
    assert all(each.cluster == found[0].cluster for each in found)
    assert found[0].plan.counts == {"ps": 1, "worker": len(slots) - 1}
    addresses = [each.address_of(each.place) for each in found]
    assert len(set(addresses)) == len(slots)
    assert [address.split(":")[0] for address in addresses] == [f"192.0.2.{9 + node}" for node, _ in slots]


def test_workers_are_spread_evenly_and_the_ps_takes_what_is_left():
    cluster = slurm.assign(Job(LEGACY, ps=2), variables([3, 3, 2]), 5000).cluster
    assert list(Counter(address.split(":")[0] for address in cluster["worker"]).values()) == [2, 2, 2]
    assert cluster["ps"] == ["192.0.2.9:5002", "192.0.2.10:5002"]


def test_neighbouring_jobs_get_ports_that_lie_apart():
    firsts = sorted(slurm.read_step(variables([4], job=job)).first_port for job in range(1000, 1010))
    assert min(later - earlier for earlier, later in pairwise(firsts)) >= 4


@pytest.mark.parametrize(
    ("job", "changed", "message"),
    [
        (Job(LEGACY, workers=3), {}, "Slurm started 3 tasks, but the script needs 1 ps, 3 worker tasks"),
        (Job(LEGACY), {"SLURM_STEP_TASKS_PER_NODE": "1"}, "Slurm started 1 task, but"),
        (Job(LEGACY), {"SLURM_STEP_TASKS_PER_NODE": "1(x999999999999)"}, "over 128"),
        (Job(LEGACY), {"SLURM_STEP_NODELIST": "n[0-999999999999]"}, "over 128"),
        (Job(LEGACY), {"SLURM_STEP_NODELIST": "n[a-b]"}, "cannot read"),
        (Job(LEGACY), {"SLURM_NODEID": "1"}, "disagree"),
    ],
)
def test_what_does_not_fit_is_refused(job, changed, message):
    with pytest.raises(Refusal, match=message):
        slurm.assign(job, variables([3]) | changed, None)
