"""Keeps a task's memory level, while a large model is copied in and out at every update."""

import ctypes

LARGE = 1 << 20  # bytes
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's <malloc.h>


def map_large_blocks() -> None:
    """glibc seldom reuses the gap that an aligned tensor leaves in its heap, so the heap would grow with the steps."""
    if hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(M_MMAP_THRESHOLD, LARGE)
        libc.mallopt(M_TRIM_THRESHOLD, 4 * LARGE)


def release_gaps(model_size: int) -> None:
    """A tensor comes from another task in small pieces, which glibc would keep for each thread that has had any."""
    if model_size > 10 * LARGE and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
