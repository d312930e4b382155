"""Workers on one machine share its cores. Left alone, each would start a thread for every core."""

import os
from collections.abc import Sequence


def machine_of(address: str) -> str:
    return address.rpartition(":")[0]


def share(workers: Sequence[str], own_address: str) -> None:
    if (sharing := [*map(machine_of, workers)].count(machine_of(own_address))) > 1:
        count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(count // sharing, 1)))
        os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(max(count // sharing, 1) * 2))
