"""Makes one variable of a partitioned one, since the two programs need not cut it in the same way."""

import re
from dataclasses import replace

import numpy as np

from tfmigrate_sync.verify.messages import State

PART = re.compile(r"[/_]part_(\d+)")  # in the name of a part, and of its optimizer state


class Joined:
    """In `state`, the whole has the number of its first part."""

    def __init__(self, parted: State) -> None:
        self._parted = parted
        self._parts = _parts(parted)
        variables, values = dict(parted.variables), dict(parted.values)
        for first, numbers in self._parts.items():
            variable = variables[first]
            values[first] = np.concatenate([values[number] for number in numbers])
            variables[first] = replace(variable, name=PART.sub("", variable.name), owner=PART.sub("", variable.owner))
            for number in numbers[1:]:
                del variables[number], values[number]
        self.state = State(variables, values)

    def split(self, values: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        parted = dict(values)
        for first in values.keys() & self._parts.keys():
            ends = np.cumsum([self._parted.values[number].size for number in self._parts[first]])
            parted.update(zip(self._parts[first], np.split(values[first].ravel(), ends[:-1]), strict=True))
        return parted


def _parts(state: State) -> dict[int, list[int]]:
    """By the number of the first. Names need not be unique, so a part joins the latest variable of its name."""
    found: dict[int, list[int]] = {}
    latest: dict[str, list[int]] = {}
    for number, variable in sorted(state.variables.items()):
        if (part := PART.search(variable.name)) and state.values[number].ndim:
            name = PART.sub("", variable.name)
            if int(part[1]) == 0:
                found[number] = latest[name] = []
            if name in latest:
                latest[name].append(number)
    return {first: all_ for first, all_ in found.items() if len({state.values[n].shape[1:] for n in all_}) == 1}
