"""What workers and the hub say to each other: JSON and raw arrays, never anything that could run as code."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

Arrays = Mapping[str, Sequence[np.ndarray]]  # by update

_ALIGNMENT = 64  # TensorFlow takes an aligned array without copying it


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


def aligned_block(size: int) -> np.ndarray:
    spare = np.empty(size + _ALIGNMENT, np.uint8)
    return spare[-spare.ctypes.data % _ALIGNMENT :][:size]


def encode(message: Message) -> tuple[bytes, np.ndarray]:
    """Returns a header, and all arrays in one block of bytes: a transfer costs much the same whatever its size."""
    layout: dict[str, list[tuple[str, tuple[int, ...], int]]] = {}
    size = 0
    for name, arrays in message.arrays.items():
        layout[name] = []
        for array in arrays:
            layout[name].append((_type_name(array.dtype), array.shape, size))
            size += array.nbytes + -array.nbytes % _ALIGNMENT
    block = aligned_block(size)
    for name, arrays in message.arrays.items():
        for array, (_, shape, offset) in zip(arrays, layout[name], strict=True):
            np.ndarray(shape, array.dtype, block, offset)[...] = array
    return json.dumps([message.kind, message.facts, layout]).encode(), block


def decode(header: bytes, block: np.ndarray) -> Message:
    kind, facts, layout = json.loads(header)
    arrays = {
        name: [np.ndarray(shape, _plain_type(type_name), block, offset) for type_name, shape, offset in places]
        for name, places in layout.items()
    }
    return Message(kind, facts, arrays)


@functools.cache
def _type_name(dtype: np.dtype) -> str:
    return dtype.name


@functools.cache
def _plain_type(name: str) -> np.dtype:
    dtype = np.dtype(name)
    if dtype.hasobject:
        raise TypeError("only arrays of numbers can be sent")
    return dtype
