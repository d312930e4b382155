"""A scheduled function may get its inputs from the chief, and leave its results there, by `numpy_function`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tensorflow.python.ops import script_ops
from tensorflow.python.util import nest


@dataclass
class Handed:
    inputs: list[Any] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)


class Handovers:
    def __init__(self) -> None:
        self._watched: dict[str, Handed] = {}  # by the token of a Python function
        call = script_ops.FuncRegistry.__call__

        def call_and_note(registry: Any, token: str, device: Any, arguments: Any) -> Any:
            returned = call(registry, token, device, arguments)
            if handed := self._watched.get(token):
                handed.results += arguments
                handed.inputs += nest.flatten(returned) if not arguments else []
            return returned

        script_ops.FuncRegistry.__call__ = call_and_note

    @contextmanager
    def noted(self, function: Any) -> Iterator[Handed]:
        """A Python function that both takes and gives tensors is part of the model."""
        calls = [op for op in function.graph.get_operations() if op.type == "PyFunc" and not (op.inputs and op.outputs)]
        handed = Handed()
        self._watched = {op.get_attr("token").decode(): handed for op in calls if "/job:chief" in op.device}
        try:
            yield handed
        finally:
            self._watched = {}
