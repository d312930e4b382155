import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

from tfmigrate_sync.cluster import tf_config
from tfmigrate_sync.cluster.peers import Timeouts
from tfmigrate_sync.cluster.task import Network, run_task
from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.launch.supervisor import Listeners


@dataclass
class Started:
    lines: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    future: object = None

    @property
    def failure(self):
        """Waits for the task's end."""
        return self.future.result(timeout=120)

    def await_line(self, start):
        deadline = time.monotonic() + 120
        while not (found := [line for line in self.lines + self.notes if line.startswith(start)]):
            assert not self.future.done() and time.monotonic() < deadline, (self.lines, self.future.result(0))
            time.sleep(0.02)
        return found[0]


@pytest.fixture
def free_cluster():
    """free_cluster(ps=1, worker=2). Its host is not 127.0.0.1, so the tasks talk as those of several machines do."""

    def make(**counts):
        with ExitStack() as held:

            def address():
                return f"127.0.0.2:{held.enter_context(socket.create_server(('127.0.0.2', 0))).getsockname()[1]}"

            return {job: [address() for _ in range(count)] for job, count in counts.items()}

    return make


@pytest.fixture
def start_task(launcher, tmp_path, monkeypatch):
    """start_task(script, cluster, "worker 1", *arguments) is `tfmigrate task` in a thread of this process."""
    monkeypatch.chdir(tmp_path)
    pool = ThreadPoolExecutor(16)

    def start(script, cluster, name, *arguments, start_timeout=60, max_steps=None):
        job, index = name.split()
        config = json.dumps({"cluster": cluster, "task": {"type": job, "index": int(index)}})
        assignment = tf_config.assign(Job(script, arguments, max_steps=max_steps), config)
        task = Started()
        listeners = Listeners(lambda _, line: task.lines.append(line))
        task.future = pool.submit(
            run_task, launcher, assignment, Network(Timeouts(start_timeout, 30)), listeners, task.notes.append
        )
        return task

    yield start
    pool.shutdown(wait=False)


@pytest.fixture
def start_all(start_task):
    def start(script, cluster, *arguments, **options):
        names = [f"{job} {index}" for job, addresses in cluster.items() for index in range(len(addresses))]
        return {name: start_task(script, cluster, name, *arguments, **options) for name in reversed(names)}

    return start
