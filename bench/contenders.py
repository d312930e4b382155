"""The commands that train a model in each of the ways that are compared."""

import functools
import itertools
import json
import shutil
import sys
from pathlib import Path

from bench.processes import PROGRAMS, TFMIGRATE, Command, complete

_ports = itertools.count(20000)  # the benchmark has a network of its own


class Contenders:
    """Each method gives the processes of one job."""

    def __init__(self, folder: Path, old_python: Path | None) -> None:
        self._folder = shutil.copytree(PROGRAMS, folder / "programs")
        self._legacy = self._folder / "legacy.py"
        self._old_python = old_python
        self._conversion = functools.cache(self._convert)

    def run(self, model: str, workers: int) -> list[Command]:
        return [Command([TFMIGRATE, "run", f"--workers={workers}", self._legacy, "--", f"--model={model}"])]

    def old(self, model: str, workers: int) -> list[Command]:
        return self._by_hand(self._old_python, model, workers) if self._old_python else []

    def compat(self, model: str, workers: int) -> list[Command]:
        return self._by_hand(sys.executable, model, workers)

    def converted(self, model: str, workers: int) -> list[Command]:
        return _from_tf_config([self._conversion("mirrored"), f"--model={model}"], worker=workers)

    def guide(self, model: str, workers: int) -> list[Command]:
        return _from_tf_config([self._folder / "guide.py", model, "mirrored"], worker=workers)

    def converted_ps(self, model: str, workers: int) -> list[Command]:
        return _from_tf_config([self._conversion("ps"), f"--model={model}", "--nosync"], chief=1, worker=workers, ps=1)

    def guide_ps(self, model: str, workers: int) -> list[Command]:
        return _from_tf_config([self._folder / "guide.py", model, "ps"], chief=1, worker=workers, ps=1)

    def alone(self, model: str, workers: int) -> list[Command]:
        return [Command([sys.executable, self._folder / "alone.py", model, str(workers)])]

    def _by_hand(self, python: str | Path, model: str, workers: int) -> list[Command]:
        cluster = _addresses(ps=1, worker=workers)
        shared = [python, self._legacy, f"--model={model}"]
        shared += [f"--{job}_hosts={','.join(hosts)}" for job, hosts in cluster.items()]
        return [Command([*shared, f"--job_name={job}", f"--task_index={index}"]) for job, index in _tasks(cluster)]

    def _convert(self, strategy: str) -> Path:
        """The guide's ParameterServerStrategy loop is asynchronous, and so is the script that it is compared with."""
        arguments = ["--", "--nosync"] if strategy == "ps" else []
        complete(
            [TFMIGRATE, "convert", f"--strategy={strategy}", "legacy.py", "-o", strategy, *arguments], self._folder
        )
        return self._folder / strategy / "legacy.py"


def _from_tf_config(script: list[str | Path], **counts: int) -> list[Command]:
    cluster = _addresses(**counts)
    configs = [{"cluster": cluster, "task": {"type": job, "index": index}} for job, index in _tasks(cluster)]
    return [Command([sys.executable, *script], {"TF_CONFIG": json.dumps(config)}) for config in configs]


def _addresses(**counts: int) -> dict[str, list[str]]:
    return {job: [f"localhost:{next(_ports)}" for _ in range(count)] for job, count in counts.items()}


def _tasks(cluster: dict[str, list[str]]) -> list[tuple[str, int]]:
    return [(job, index) for job, hosts in cluster.items() for index in range(len(hosts))]
