"""tf.contrib.training: hyperparameters, and the placing of variables on parameter servers by size."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Self

import tensorflow.compat.v1 as tf

__all__ = ["GreedyLoadBalancingStrategy", "HParams", "byte_size_load_fn"]

_ASSIGNMENT = re.compile(r"\s*(\w+)\s*=\s*(?:\[([^\]]*)\]|([^,\[]*))\s*(?:,|$)")


class HParams:
    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"the hyperparameter {name} exists already")
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        if name not in self:
            raise ValueError(f"there is no hyperparameter {name}")
        setattr(self, name, value)

    def del_hparam(self, name: str) -> None:
        vars(self).pop(name, None)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def parse(self, values: str) -> Self:
        """Apply `name=value,name=[value,value]`. Each value takes the type of the one that it replaces."""
        if rest := _ASSIGNMENT.sub("", values).strip():
            raise ValueError(f"cannot read {rest!r} as a hyperparameter's value")
        for match in _ASSIGNMENT.finditer(values):
            name, items, single = match.groups()
            current = self.get(name, "")
            example = current[0] if isinstance(current, list | tuple) else current
            if items is None:
                self.set_hparam(name, _typed_like(example, single))
            else:
                self.set_hparam(name, [_typed_like(example, item) for item in re.findall(r"[^, ]+", items)])
        return self

    def parse_json(self, values_json: str) -> Self:
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, **options: Any) -> str:
        return json.dumps(self.values(), **options)

    def values(self) -> dict[str, Any]:
        return dict(vars(self))

    def get(self, key: str, default: Any = None) -> Any:
        return vars(self).get(key, default)

    def __contains__(self, key: str) -> bool:
        return key in vars(self)

    def __repr__(self) -> str:
        return str(sorted(vars(self).items()))


def _typed_like(example: Any, text: str) -> Any:
    return bool(json.loads(text.lower())) if isinstance(example, bool) else type(example)(text)


def byte_size_load_fn(op: tf.Operation) -> int:
    dtype = op.get_attr("dtype")
    return tf.TensorShape(op.get_attr("shape")).num_elements() * dtype.size


class GreedyLoadBalancingStrategy:
    """Gives each variable to the parameter server that holds least so far."""

    def __init__(self, num_tasks: int, load_fn: Callable[[tf.Operation], float]) -> None:
        self._loads, self._load_fn = [0.0] * num_tasks, load_fn

    def __call__(self, op: tf.Operation) -> int:
        task = self._loads.index(min(self._loads))
        self._loads[task] += self._load_fn(op)
        return task
