import json
from pathlib import Path

import pytest

from tfmigrate_sync.cluster import tf_config
from tfmigrate_sync.cluster.task import order_for
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import devices
from tfmigrate_sync.launch.job import Job

LEGACY = Path(__file__).parents[1] / "fixtures/cases/rmsprop_decay/train.py"
MIRRORED = "import tensorflow as tf\ntf.distribute.MultiWorkerMirroredStrategy()"
FIXED = """
    import sys, tensorflow as tf
    cluster = tf.train.ClusterSpec({"ps": ["a:1"], "worker": ["b:1", "c:1"]})
    tf.train.Server(cluster, job_name=sys.argv[1], task_index=int(sys.argv[2]))
"""


def config(job="worker", index=0, **cluster):
    return json.dumps({"cluster": cluster, "task": {"type": job, "index": index}, "environment": "cloud"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{'cluster': {}}", "not JSON"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        ("{}", "needs a cluster, and a task"),
        (config(index=2, worker=["a:1", "b:1"]), "worker 2, but its cluster has 2 worker tasks"),
        (config(index=-1, worker=["a:1"]), "worker -1"),
        (config("ps", worker=["a:1"]), "ps 0"),
        (config(worker="a:1"), "a list"),
        (config(worker={"1": "a:1"}), "a list"),
        (config(worker=["a"]), '"a", which is not HOST:PORT'),
        (config(worker=["a:70000"]), "not HOST:PORT"),
        (config(worker=[2222]), "not HOST:PORT"),
        (config(worker=["a:1"], ps=["a:1"]), "a:1 to 2 tasks"),
        (config(worker=["a:1"]), "needs a ps"),
        (config(worker=["a:1"], ps=["b:1"], helper=["c:1"]), "but the script needs 1 ps, 1 worker tasks"),
    ],
)
def test_what_cannot_be_used_is_refused(text, message):
    with pytest.raises(Refusal, match=message):
        tf_config.assign(Job(LEGACY), text)


def test_counts_must_suit_the_script_and_the_options(write_script):
    three = config(ps=["a:1"], worker=["b:1", "c:1", "d:1"])
    with pytest.raises(Refusal, match=r"train.py:2.*TF_CONFIG lists 1 ps, 3 worker tasks.*fixes 2 worker tasks"):
        tf_config.assign(Job(write_script(FIXED)), three)
    with pytest.raises(Refusal, match="--workers is 2, but TF_CONFIG lists 3"):
        tf_config.assign(Job(LEGACY, workers=2), three)


def test_a_script_that_knows_no_chief_has_it_as_its_first_worker(write_script):
    for script in LEGACY, write_script(FIXED):
        found = tf_config.assign(Job(script), config("worker", "0", worker=["w:1"], ps=["p:1"], master=["[::1]:1"]))
        assert (found.place, found.cluster) == (("worker", 1), {"ps": ["p:1"], "worker": ["[::1]:1", "w:1"]})


def test_a_mirrored_script_does_without_the_ps(write_script):
    job, cluster = Job(write_script(MIRRORED)), {"ps": ["p:1"], "worker": ["a:1", "b:1"]}
    assert tf_config.assign(job, config("ps", **cluster)) is None
    assert tf_config.assign(job, config("worker", 1, **cluster)).cluster == {"worker": ["a:1", "b:1"]}


@pytest.mark.parametrize(("each", "expected"), [(1, ["", "G0", "G1", "G2"]), (2, ["", "G0,G1", "G2,G3", "G0,G1"])])
def test_a_gpu_is_picked_by_the_rank_on_this_machine(monkeypatch, each, expected):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices, "inventory", lambda: [devices.Gpu(n, "card", f"G{n}") for n in range(5)])
    cluster = {
        "ps": ["127.0.0.1:1"],
        "worker": ["192.0.2.1:1", "127.0.0.1:2", "192.0.2.1:2", "localhost:3", "127.0.0.2:4"],
    }
    places = ("ps", 0), ("worker", 1), ("worker", 3), ("worker", 4)
    orders = [order_for(tf_config.assign(Job(LEGACY, gpus=each), config(*place, **cluster))) for place in places]
    assert [order.environment["CUDA_VISIBLE_DEVICES"] for order in orders] == expected
    assert "192.0.2.1" in orders[0].environment["no_grpc_proxy"].split(",")
