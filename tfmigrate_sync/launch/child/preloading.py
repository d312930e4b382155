"""What the fork server does once, so that no task spends time or memory on it. None of it starts a thread."""

import ctypes
import mmap
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import psutil

_MODULES = (
    "tensorflow",
    "tfmigrate_compat.api.namespace",
    "tfmigrate_compat.api.repairs",
    "tfmigrate_compat.data.readers",
    "tfmigrate_compat.sync",
    "tfmigrate_sync.source.loader",
)
_REGISTER_XLA_KERNELS = "_ZN10tensorflow13XlaOpRegistry26RegisterCompilationKernelsEv"  # Python has no name for it


def load() -> None:
    for name in _MODULES:
        import_module(name)
    _complete_the_kernels()


def _complete_the_kernels() -> None:
    """A look-up copies the registry of kernels, 18 MB, if it has grown. It would grow at each task's first run."""
    import tensorflow as tf
    from tensorflow.python.util._pywrap_kernel_registry import TryFindKernelClass

    for library in Path(tf.__file__).parent.glob("libtensorflow_cc.so.*"):
        with suppress(AttributeError):  # a build without XLA
            ctypes.CDLL(str(library))[_REGISTER_XLA_KERNELS]()
    TryFindKernelClass(tf.compat.v1.NodeDef(name="any", op="NoOp", device="/device:CPU:0").SerializeToString())


def release_libraries() -> None:
    """Lets go of the pages of files that the import read and did not change. Tasks map the few that they need."""
    if sys.platform != "linux":
        return
    advise = ctypes.CDLL(None).madvise
    for region in psutil.Process().memory_maps(grouped=False):
        if ".so" in region.path and region.perms in ("r--p", "r-xp") and not (region.anonymous or region.swap):
            start, end = (int(address, 16) for address in region.addr.split("-"))
            advise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
