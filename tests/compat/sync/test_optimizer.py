"""The optimizer against what the real old releases printed for fixtures/old_releases.py, in lock-step."""

import pytest

from tfmigrate_sync.launch.probe import Probe

NAMES = ["beta1_power", "beta2_power", "global_step"] + [
    variable + suffix
    for variable in ("head", "table")
    for suffix in ("", "/Adam", "/Adam_1", "/ExponentialMovingAverage")
]
# The weights, then their moving averages. Those of 1.15.5 are from one ps: with two, it averaged outdated weights.
ON_0_12_1 = [
    *(1.0009584, 0.5383912, -0.4121339, -0.9978955, 0.4545824, -0.9882740),
    *(1.0008810, 0.5385467, -0.4125481, -0.9970796, 0.4613503, -0.9850044),
]
ON_1_15_5 = [
    *(1.0009668, 0.5383758, -0.4121698, -0.9978181, 0.4712994, -0.9933795),
    *(1.0008894, 0.5385303, -0.4125800, -0.9970130, 0.4758165, -0.9914021),
]


class AsOnSeveralMachines(Probe):
    def start(self, task, end_task):
        from tfmigrate_compat.sync import sockets

        sockets.connects = lambda addresses: False
        del sockets.HubSocket, sockets.WorkerSocket


@pytest.mark.parametrize(
    ("generation", "values", "train_op", "probe"),
    [("0.x", ON_0_12_1, [5, 5], None), ("1.x", ON_1_15_5, 5, None), ("1.x", ON_1_15_5, 5, AsOnSeveralMachines())],
)
def test_sparse_adam_with_moving_averages_on_two_servers(reports_of, generation, values, train_op, probe):
    seen = reports_of("old_releases.py", generation, ps=2, workers=2, probe=probe)
    assert seen == {"values": [pytest.approx(values, abs=3e-7)], "train op": [train_op], "names": [NAMES]}
