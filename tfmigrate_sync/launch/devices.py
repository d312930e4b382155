"""Which GPU each task gets. Only the driver's inventory is read, so CUDA stays untouched."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import pynvml


@dataclass(frozen=True)
class Gpu:
    index: int  # of the card, as nvidia-smi counts
    name: str
    selector: str  # what CUDA_VISIBLE_DEVICES calls it; the UUID in an inventory
    instances: tuple["Gpu", ...] | None = None  # in MIG mode only these compute


def inventory() -> list[Gpu]:
    """This machine's cards. There are none without a driver."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    cards = []
    for index in range(pynvml.nvmlDeviceGetCount()):
        with suppress(pynvml.NVMLError):  # a scheduler may have given this card to someone else
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            instances = tuple(_instances(index, handle)) if _in_mig_mode(handle) else None
            cards.append(replace(_describe(index, handle), instances=instances))
    pynvml.nvmlShutdown()
    return cards


def usable(cards: Sequence[Gpu], visible: str | None) -> list[Gpu]:
    """The devices that the user's CUDA_VISIBLE_DEVICES allows. As in CUDA, the list ends at an entry that is wrong."""
    if visible is None:
        return [device for card in cards for device in ((card,) if card.instances is None else card.instances)]
    known = [device for card in cards for device in (card, *(card.instances or ()))]
    chosen = []
    for entry in map(str.strip, visible.split(",")):
        if entry.isdecimal():
            matches = cards[int(entry) : int(entry) + 1]
        else:
            matches = [device for device in known if device.selector.startswith(entry) and "-" in entry]
        if len(matches) != 1:
            break
        # The entry is passed on as written: CUDA may count the cards in another order than the driver.
        chosen += usable(matches, None) if matches[0].instances is not None else [replace(matches[0], selector=entry)]
    return chosen


def in_groups(gpus: Sequence[Gpu], size: int) -> list[Gpu]:
    """Each group passes for one device. Too few to fill one make a smaller group."""
    groups = [gpus[start : start + size] for start in range(0, len(gpus), size)][: max(1, len(gpus) // size)]
    return [replace(group[0], selector=",".join(gpu.selector for gpu in group)) for group in groups]


def assign(
    jobs: Sequence[str], gpus: Sequence[Gpu], ps_job: str = "ps", worker_job: str = "worker"
) -> list[Gpu | None]:
    """A device for each task, given its job. A ps gets none; the others take turns, the workers first."""
    computing = [position for position, job in enumerate(jobs) if job != ps_job]
    computing.sort(key=lambda position: jobs[position] != worker_job)
    given = dict(zip(computing, cycle(gpus), strict=False))
    return [given.get(position) for position in range(len(jobs))]


def _describe(index: int, handle: Any) -> Gpu:
    return Gpu(index, pynvml.nvmlDeviceGetName(handle), pynvml.nvmlDeviceGetUUID(handle))


def _in_mig_mode(handle: Any) -> bool:
    try:
        return pynvml.nvmlDeviceGetMigMode(handle)[0] == pynvml.NVML_DEVICE_MIG_ENABLE
    except pynvml.NVMLError:  # most cards have no such mode
        return False


def _instances(index: int, handle: Any) -> Iterator[Gpu]:
    for slot in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        with suppress(pynvml.NVMLError):  # an empty slot
            yield _describe(index, pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot))
