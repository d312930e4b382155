"""Cuts the user's `time.sleep` short. A sleep may be a wait for another task, so it lasts while the job works."""

import os
import site
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path

import psutil

import tfmigrate_compat
import tfmigrate_sync

GLANCE = 0.05  # seconds between two looks at the job
IDLE_SHARE = 0.25  # of one core; an idle TensorFlow server still polls

LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *tfmigrate_compat.__path__,
        *tfmigrate_sync.__path__,
    )
)


def shorten(tasks: Path) -> None:
    """`tasks` is a folder in which each task of the job leaves its process id."""
    (tasks / str(os.getpid())).touch()
    sleep = time.sleep

    def sleep_while_the_job_works(seconds: float) -> None:
        if seconds <= GLANCE or sys._getframe(1).f_code.co_filename.startswith(LIBRARY_FOLDERS):
            return sleep(seconds)
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            before, _ = _activity(tasks)
            sleep(min(GLANCE, left))
            after, running = _activity(tasks)
            if not running and after - before < IDLE_SHARE * GLANCE:
                return

    time.sleep = sleep_while_the_job_works  # type: ignore[assignment]


def _activity(tasks: Path) -> tuple[float, bool]:
    """The job's processor time so far, and whether another task is waiting for a core or a disk."""
    seconds, running = 0.0, False
    with suppress(OSError):
        for pid in map(int, os.listdir(tasks)):
            with suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
                seconds += sum(process.cpu_times()[:2])
                running |= pid != os.getpid() and process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
    return seconds, running
