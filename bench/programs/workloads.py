"""What every contender trains on, and how it reports its speed. TensorFlow 1.15's Python 3.7 imports this too."""

import itertools
import time
from typing import Iterator, Tuple  # noqa: UP035

import numpy as np

CLASSES = 10
PIXELS = 28 * 28
WIDTH = 100
HIDDEN_LAYERS = {"small": 1, "deep": 20}
FILTERS = (16, 32)
VOCABULARY, WORDS, FEATURES = 50_000, 20, 64
LEARNING_RATE = 0.01

_BATCH, _BATCHES = 100, 16
_WINDOW = 0.5  # seconds


def examples(model: str, worker: int) -> Tuple[np.ndarray, np.ndarray]:  # noqa: UP006
    """Random inputs and labels, a batch in each row."""
    random, size = np.random.RandomState(worker), (_BATCHES, _BATCH)
    if model == "embedding":
        inputs = random.randint(VOCABULARY, size=(*size, WORDS))
    else:
        inputs = random.rand(*size, PIXELS).astype(np.float32)
    return inputs, random.randint(CLASSES, size=size)


def batches(model: str, worker: int) -> Iterator[tuple]:
    return itertools.cycle(zip(*examples(model, worker)))  # noqa: B905


class Meter:
    """Prints the number of updates and the time, about twice a second."""

    def __init__(self) -> None:
        self._due = 0.0

    def note(self, updates: int) -> None:
        now = time.monotonic()
        if now >= self._due:
            self._due = now + _WINDOW
            print(f"updates {updates:d} at {now:f}", flush=True)
