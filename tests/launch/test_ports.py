import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tfmigrate_sync.errors import Refusal

TWO_HOSTS = Path(__file__).parent / "fixtures/two_hosts.py"


def can_make_namespaces():
    tools = shutil.which("unshare") and shutil.which("nsenter") and shutil.which("ip")
    return tools and subprocess.run(["unshare", "-rn", "ip", "link", "add", "type", "veth"]).returncode == 0


@pytest.mark.skipif(not can_make_namespaces(), reason="needs network namespaces, util-linux and iproute2")
def test_another_host_reaches_no_server(tmp_path):
    done = subprocess.run(["unshare", "-rn", sys.executable, TWO_HOSTS], cwd=tmp_path, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr.decode()
    seen = json.loads(done.stdout)
    assert {"legacy", "mirrored", "no IPv6", "unprivileged", "portable"} < seen.keys()
    for way, found in seen.items():
        assert found["control answers"], way
        assert found["servers"] == found["answer locally"] >= 2, way
        assert found["answer outside"] == 0, way
        assert found["connect outside"] == 0 or way == "portable", way


def test_proxy_variables_and_busy_ports_do_not_matter(run_script, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"localhost:{busy.getsockname()[1]}"
        for name in "http_proxy", "https_proxy", "grpc_proxy":
            monkeypatch.setenv(name, f"http://{address}")
        monkeypatch.setenv("no_proxy", "")
        ran = run_script(f"""
            import os, sys
            import tensorflow as tf
            cluster = tf.train.ClusterSpec({{"ps": ["{address}"], "worker": ["localhost:2223"]}})
            server = tf.train.Server(cluster, job_name=sys.argv[1], task_index=int(sys.argv[2]))
            if sys.argv[1] == "ps":
                server.join()
            with tf.device("/job:ps"):
                print(tf.Session(server.target).run(tf.Variable(7).assign(8)), os.environ["https_proxy"])
        """)
    assert ran.succeeded().said("worker 0") == [f"8 {os.environ['https_proxy']}"]


def test_a_server_of_the_scripts_own_on_a_busy_port_is_refused(mirrored, run_script):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        with pytest.raises(Refusal, match=f"port {port}: Address already in use"):
            run_script(mirrored(f"tf.distribute.Server({{'own': ['localhost:{port}']}})"), workers=1)
