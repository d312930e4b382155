"""Starts converted scripts as a user would by hand: a process for each task, with TF_CONFIG and no launcher."""

import json
import multiprocessing
import os
import socket
import time

import pytest

PATIENCE = 90

# Forked from one process that has imported TensorFlow, and nothing of tfmigrate.
START = """
import os, runpy, sys
os.chdir(folder)
os.environ.update(environment)
for stream in 1, 2:
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
sys.stdout.reconfigure(line_buffering=True)
sys.argv, sys.path[0] = argv, os.path.dirname(argv[0])
runpy.run_path(argv[0], run_name="__main__")
"""


class ByHand:
    def __init__(self, folder):
        self.folder, self.tasks, self.started = folder, {}, []

    def start(self, script, *arguments, workers=None, ps=1):
        """Without `workers`, one process and no TF_CONFIG."""
        counts = {"chief": 1, "worker": workers, "ps": ps} if workers else {"chief": 1}
        held = {job: [socket.create_server(("127.0.0.1", 0)) for _ in range(count)] for job, count in counts.items()}
        cluster = {job: [f"127.0.0.1:{each.getsockname()[1]}" for each in its] for job, its in held.items()}
        for each in (each for its in held.values() for each in its):
            each.close()
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tensorflow"])
        for job, index in [(job, index) for job, count in counts.items() for index in range(count)]:
            config = {"TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})}
            log = self.folder / f"{job}{index}.log"
            log.write_text("")
            given = {"folder": self.folder, "environment": config if workers else {}, "log": log}
            task = context.Process(target=exec, args=(START, given | {"argv": [os.fspath(script), *arguments]}))
            task.start()
            self.tasks[job, index] = task
            self.started.append(task)
        return self

    @property
    def output(self):
        return (self.folder / "chief0.log").read_text()

    def wait_for(self, text):
        deadline = time.monotonic() + PATIENCE
        while text not in self.output:
            assert self.tasks["chief", 0].is_alive() and time.monotonic() < deadline, self.output
            time.sleep(0.02)

    def end(self):
        """The chief's exit code."""
        self.tasks["chief", 0].join(PATIENCE)
        code = self.tasks["chief", 0].exitcode
        self.kill()
        return code

    def kill(self):
        for task in self.started:
            task.kill()
            task.join()


@pytest.fixture
def by_hand(tmp_path):
    job = ByHand(tmp_path)
    yield job
    job.kill()
