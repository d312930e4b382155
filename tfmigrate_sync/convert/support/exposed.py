"""Tensors that no variable of the model's function leads to, kept under a name."""

from typing import TypeVar

from . import tracing

T = TypeVar("T")


def keep(name: str, tensor: T) -> T:
    tracing.collect(f"exposed/{name}", tensor)
    return tensor


def find(name: str) -> object:
    """What the latest pass through the model kept under this name."""
    return tracing.collected(f"exposed/{name}")[-1]
