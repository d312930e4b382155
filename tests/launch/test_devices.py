from collections import Counter
from types import SimpleNamespace

import pynvml
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmigrate_sync.launch import devices
from tfmigrate_sync.launch.devices import Gpu, assign, usable

JOBS = ["ps", "worker", "worker", "worker"]


def cards(count):
    return [Gpu(index, "Card", f"GPU-{index}abc") for index in range(count)]


def selectors(gpus):
    return [gpu and gpu.selector for gpu in gpus]


@pytest.mark.parametrize(
    ("count", "indices"), [(0, [None] * 4), (1, [None, 0, 0, 0]), (2, [None, 0, 1, 0]), (8, [None, 0, 1, 2])]
)
def test_workers_take_turns_and_the_ps_gets_none(count, indices):
    assert [gpu and gpu.index for gpu in assign(JOBS, usable(cards(count), None))] == indices


def test_a_coordinator_shares_before_a_worker_does():
    assert [gpu.index for gpu in assign(["chief", "worker", "worker"], cards(2))] == [0, 0, 1]


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("", []),
        ("-1", []),
        ("NoDevFiles", []),
        ("5, 3", ["5", "3"]),
        ("0,2,-1,1", ["0", "2"]),
        ("1,8,2", ["1"]),
        ("GPU-6a,GPU-2abc", ["GPU-6a", "GPU-2abc"]),
        ("GPU-", []),
    ],
)
def test_the_users_variable_bounds_the_choice(visible, expected):
    assert selectors(usable(cards(8), visible)) == expected


def test_a_card_in_mig_mode_is_its_instances():
    halves = Gpu(0, "Half", "MIG-a"), Gpu(0, "Half", "MIG-b")
    machine = [Gpu(0, "Card", "GPU-0", halves), Gpu(1, "Card", "GPU-1", ()), Gpu(2, "Card", "GPU-2")]
    assert selectors(usable(machine, None)) == ["MIG-a", "MIG-b", "GPU-2"]
    assert selectors(usable(machine, "0")) == ["MIG-a", "MIG-b"]
    assert selectors(usable(machine, "MIG-b")) == ["MIG-b"]


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.sampled_from(["ps", "worker", "chief"]), max_size=20), st.integers(1, 8))
def test_the_load_is_even(jobs, count):
    given_out = assign(jobs, cards(count))
    assert [gpu is None for gpu in given_out] == [job == "ps" for job in jobs]
    loads = [Counter(given_out)[card] for card in cards(count)]
    assert max(loads) - min(loads) <= 1


def test_the_inventory_reads_the_driver(monkeypatch):
    def refuse():
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    driver = SimpleNamespace(
        nvmlInit=lambda: None,
        nvmlShutdown=lambda: None,
        nvmlDeviceGetCount=lambda: 3,
        nvmlDeviceGetHandleByIndex=lambda index: refuse() if index == 1 else f"GPU-{index}",
        nvmlDeviceGetName=lambda handle: "Card",
        nvmlDeviceGetUUID=lambda handle: handle,
        nvmlDeviceGetMigMode=lambda handle: [1, 1] if handle == "GPU-2" else refuse(),
        nvmlDeviceGetMaxMigDeviceCount=lambda handle: 7,
        nvmlDeviceGetMigDeviceHandleByIndex=lambda handle, slot: "MIG-x" if slot == 3 else refuse(),
    )
    for name, function in vars(driver).items():
        monkeypatch.setattr(pynvml, name, function)
    assert selectors(usable(devices.inventory(), None)) == ["GPU-0", "MIG-x"]
    monkeypatch.setattr(pynvml, "nvmlInit", refuse)
    assert devices.inventory() == []
