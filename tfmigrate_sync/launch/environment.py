"""The environment variables of the fork server and of each task."""

import os
import sys
from collections.abc import Mapping

from tfmigrate_sync.launch import ports
from tfmigrate_sync.launch.devices import Gpu

# gRPC waits a second before it calls a peer again, and tasks come up within milliseconds of each other.
_QUICK_RECONNECT = "grpc.initial_reconnect_backoff_ms=100"


def for_server(inherited: Mapping[str, str], verbose: bool) -> dict[str, str]:
    """Sets what libraries read while they are imported."""
    defaults = {"OPENBLAS_NUM_THREADS": "1"}  # NumPy would start a thread for each core, in every task
    return {**defaults, **inherited, **_logging(verbose)}


def for_task(
    inherited: Mapping[str, str], gpu: Gpu | None, cores: int, interactive: bool, verbose: bool
) -> dict[str, str]:
    """`cores` is this task's share of the machine."""
    defaults = {
        "TF_NUM_INTRAOP_THREADS": str(cores),
        "TF_NUM_INTEROP_THREADS": str(2 * cores),  # never one: an op that waits would block the op it waits for
        "OMP_NUM_THREADS": str(cores),
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "TF_GRPC_DEFAULT_OPTIONS": _QUICK_RECONNECT,
    }
    required = {
        "CUDA_VISIBLE_DEVICES": gpu.selector if gpu else "",
        "no_grpc_proxy": "127.0.0.1,localhost",  # read by gRPC alone, so downloads keep the user's proxy
        **ports.SHARING,
        **_logging(verbose),
    }
    has_display = sys.platform == "darwin" or inherited.get("DISPLAY") or inherited.get("WAYLAND_DISPLAY")
    if not (interactive and has_display):
        required["MPLBACKEND"] = "Agg"  # nobody is there to close a plot's window
    return {**defaults, **inherited, **required}


def share_of_cores(tasks: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, cores // max(1, tasks))


def _logging(verbose: bool) -> dict[str, str]:
    return {} if verbose else {"TF_CPP_MIN_LOG_LEVEL": "3", "GRPC_VERBOSITY": "NONE"}
