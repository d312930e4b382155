"""What workers and the hub say to each other: JSON and raw arrays, never anything that could run as code."""

import functools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from tfmigrate_compat.sync.aggregate import ALIGNMENT, aligned

Arrays = Mapping[str, Sequence[np.ndarray]]  # by update
_Places = dict[str, list[tuple[Sequence[int], np.dtype, int]]]  # each array's shape, type and offset


@dataclass(frozen=True)
class Message:
    kind: str
    facts: Mapping[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)


class Link(Protocol):
    """A worker's way to the hub."""

    def post(self, message: Message) -> None: ...

    def call(self, message: Message) -> Message: ...


class Mailbox(Protocol):
    """The hub's way to the workers."""

    def receive(self) -> tuple[int, Message]: ...

    def send(self, workers: Sequence[int], message: Message) -> None: ...


class Encoding:
    """A header, and all arrays in one block of bytes: a transfer costs much the same whatever its size."""

    def __init__(self, message: Message) -> None:
        self._arrays = message.arrays
        layout = _layout(tuple((name, tuple([(a.shape, a.dtype) for a in its])) for name, its in self._arrays.items()))
        self._places, self.size = _places(layout)
        self.header = layout + b"\n" + json.dumps([message.kind, message.facts]).encode()

    def fill(self, block: np.ndarray) -> None:
        for name, arrays in self._arrays.items():
            for array, (shape, dtype, offset) in zip(arrays, self._places[name], strict=True):
                np.ndarray(shape, dtype, block, offset)[...] = array


def encode(message: Message) -> tuple[bytes, np.ndarray]:
    encoding = Encoding(message)
    block = aligned([encoding.size], np.uint8)
    encoding.fill(block)
    return encoding.header, block


def decode(header: bytes, block: np.ndarray) -> Message:
    """The arrays are views of the block."""
    layout, _, rest = header.partition(b"\n")
    kind, facts = json.loads(rest.decode())
    arrays = {
        name: [np.ndarray(shape, dtype, block, offset) for shape, dtype, offset in places]
        for name, places in _places(layout)[0].items()
    }
    return Message(kind, facts, arrays)


# One step's arrays are like the last one's, so both directions are worth remembering.
@functools.lru_cache
def _layout(kinds: tuple[tuple[str, tuple[tuple[tuple[int, ...], np.dtype], ...]], ...]) -> bytes:
    return json.dumps({name: [(shape, dtype.name) for shape, dtype in its] for name, its in kinds}).encode()


@functools.lru_cache
def _places(layout: bytes) -> tuple[_Places, int]:
    """Also returns the size of the block."""
    places: _Places = {}
    size = 0
    for name, kinds in json.loads(layout).items():
        places[name] = []
        for shape, type_name in kinds:
            dtype = np.dtype(type_name)
            if dtype.hasobject:
                raise TypeError("only arrays of numbers can be sent")
            places[name].append((tuple(shape), dtype, size))
            size += math.prod(shape) * dtype.itemsize
            size += -size % ALIGNMENT
    return places, size
