"""Watches a job train."""

import itertools
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.processes import Command, running, with_descendants

_WARM_UP = 2  # reports; the first steps build graphs and fill caches
_PATIENCE = 90  # seconds


@dataclass(frozen=True)
class Training:
    rates: list[float]  # updates a second, in each window
    cpu: float  # seconds for an update, over all processes
    memory: int  # bytes of PSS, over all processes


def watch(commands: Sequence[Command], log: Path, windows: int, share_import: bool = True) -> Training:
    with running(commands, log, share_import) as started:
        skipped = _await_reports(_WARM_UP, log, started)
        while skipped[-1][0] < len(commands) ** 2:  # under a coordinator, each task compiles each worker's step
            skipped = _await_reports(len(skipped) + 1, log, started)
        processes = with_descendants(started)
        cpu, began = -_cpu_time(processes), time.monotonic()
        reports = _await_reports(len(skipped) + windows, log, started)[len(skipped) - 1 :]
        busy_cores = (cpu + _cpu_time(processes)) / (time.monotonic() - began)
        memory = sum(process.memory_full_info().pss for process in processes)
    rates = [_rate(*pair) for pair in itertools.pairwise(reports)]
    return Training(rates, busy_cores / _rate(reports[0], reports[-1]), memory)


def _await_reports(count: int, log: Path, started: Sequence[psutil.Process]) -> list[tuple[int, float]]:
    deadline = time.monotonic() + _PATIENCE
    while len(found := re.findall(r"updates (\d+) at ([\d.]+)\n", log.read_text())) < count:
        if time.monotonic() > deadline or not all(map(_is_alive, started)):
            raise RuntimeError(f"the job did not train:\n{log.read_text()[-3000:]}")
        time.sleep(0.1)
    return [(int(updates), float(moment)) for updates, moment in found]


def _is_alive(process: psutil.Process) -> bool:
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


def _cpu_time(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _rate(earlier: tuple[int, float], later: tuple[int, float]) -> float:
    return (later[0] - earlier[0]) / (later[1] - earlier[1])
