"""Turns the exception that ended a script into the task's report."""

import re
import traceback
from collections.abc import Iterator

from tfmigrate_compat.errors import BadInput
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch import stacks
from tfmigrate_sync.launch.messages import Ended, TaskOrder
from tfmigrate_sync.launch.outcome import Failure

LONGEST_SUMMARY = 300
# TensorFlow's messages begin with the stack that made the op or the graph, and name the trouble below it.
_PREAMBLE = re.compile(r"\s|Graph execution error|Detected at node|Node: |From /job:|in user code:|<stack traces")


def explain(error: BaseException, order: TaskOrder) -> Ended:
    name = order.task.name
    if isinstance(error, SystemExit) and error.code in (None, 0):
        return Ended()
    for cause in _causes(error):
        if isinstance(cause, Refusal):
            return Ended(Failure(name, cause.message, location=cause.location), "input")
        if isinstance(cause, BadInput):
            return Ended(Failure(name, str(cause), location=_place(cause, order) or _place(error, order)), "input")
    location = _place(error, order)
    if isinstance(error, SystemExit):
        summary = f"exited with status {error.code}" if isinstance(error.code, int) else f"exited: {error.code}"
        return Ended(Failure(name, summary, location=location))
    # With no line of the user's the fault is ours, and so are the frames that explain it.
    details = users_traceback(error) if location else "".join(traceback.format_exception(error))
    failure = Failure(name, summary_of(error), details.rstrip(), location)
    return Ended(failure, "peer" if _follows_from_a_peer(error) else "script")


def users_traceback(error: BaseException) -> str:
    return stacks.without_our_frames("".join(traceback.format_exception(error)))


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _place(error: BaseException, order: TaskOrder) -> Location | None:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if own := stacks.own_frame(order.program, frame.f_code.co_filename, line, frame.f_code.co_name):
            return own.location
    return None


def summary_of(error: BaseException) -> str:
    lines = [line for line in str(error).splitlines() if line.strip()]
    trouble = [line for line in lines if not _PREAMBLE.match(line)][:1] or lines[-1:]
    name = type(error).__name__
    return ": ".join([name, *(line.strip().removeprefix(f"{name}: ") for line in trouble)])[:LONGEST_SUMMARY]


def _follows_from_a_peer(error: BaseException) -> bool:
    from tensorflow import errors

    return isinstance(error, errors.UnavailableError | errors.AbortedError | errors.CancelledError)
