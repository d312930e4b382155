"""Forks that never return into their parent's code."""

import os
import traceback
from collections.abc import Callable, Iterable

exit_now = os._exit  # a task replaces os._exit


def fork(body: Callable[[], object], closing: Iterable[int]) -> int:
    """Runs `body` in a child, without the descriptors in `closing`, and returns the child's id."""
    if pid := os.fork():
        return pid
    try:
        for descriptor in closing:
            os.close(descriptor)
        body()
        exit_now(0)
    except BaseException:
        traceback.print_exc()
    finally:
        exit_now(1)
