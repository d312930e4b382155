import json
import subprocess
import sys
from pathlib import Path

import pytest

from tfmigrate_sync.cluster import addresses
from tfmigrate_sync.errors import Refusal

WITH_HOSTS = Path(__file__).parents[2] / "tools/with_hosts"
THREE_HOSTS = Path(__file__).parent / "fixtures/three_hosts.py"


@pytest.mark.slow
def test_three_hosts_train_behind_their_own_interfaces_until_one_is_cut_off(tmp_path):
    if subprocess.run([WITH_HOSTS, "true"], capture_output=True).returncode:
        pytest.skip("needs network namespaces, util-linux and iproute2")
    done = subprocess.run([WITH_HOSTS, sys.executable, THREE_HOSTS], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["printed"] == ["worker 0 | 0.25\n", "worker 1 | 0.25\n"]
    assert seen["answers on its own interface"]
    assert not seen["answers on another"] and not seen["answers by way of another"]
    named = "tfmigrate: worker 1 failed: lost at node11:2222: nothing was heard from it for 4 s"
    assert seen["endings"]["node9"] == seen["endings"]["node10"] == [named, 1]
    assert "failed: lost at node" in seen["endings"]["node11"][0]


def test_an_address_of_another_machine_is_refused():
    with pytest.raises(Refusal, match="no interface of this machine has that address"):
        addresses.own_hosts("198.51.100.77", [], 0, print)
