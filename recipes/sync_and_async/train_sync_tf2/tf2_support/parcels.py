"""A tensor that goes from one task to another is a call over the network. These put many tensors into one call."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from . import stand_ins, coordinator

_CHIEF = "/job:chief/replica:0/task:0/device:CPU:0"
_TYPES = (tf.float16, tf.float32, tf.float64, tf.int32, tf.int64)
_SMALL = 2**17  # numbers; copying more than these takes longer than a call of their own


def from_chief(give: Callable[[], list[Any]], specs: list[tf.TensorSpec]) -> list[tf.Tensor]:
    """What `give` returns whenever the function runs. An argument of the function would take several calls."""
    with tf.device(_CHIEF):
        tensors = tf.numpy_function(give, [], [spec.dtype for spec in specs]) if specs else []
    tensors = tf.nest.flatten(tensors)
    for tensor, spec in zip(tensors, specs, strict=True):
        tensor.set_shape(spec.shape)
    return _move(tensors, [(_CHIEF, "")] * len(tensors))


def to_chief(take: Callable[..., None], values: list[Any]) -> None:
    """Calls `take` with arrays whenever the function runs. A result of the function would take several calls."""
    if values:
        moved = _move([tf.convert_to_tensor(each) for each in values], [("", _CHIEF)] * len(values))
        with tf.device(_CHIEF):
            tf.numpy_function(take, moved, [])


def apply(updates: Sequence[Any], values: list[Any]) -> None:
    """Applies each update to its values. Its gradients come first among them, and go to their variables' servers."""
    home = coordinator.servers[0] if len(coordinator.servers) == 1 else ""  # one server cannot reach another
    devices = []
    for update, given in zip(updates, values, strict=True):
        devices += [variable.device for variable in update.variables]
        devices += [home] * (len(tf.nest.flatten(given)) - len(update.variables))
    moved = _move(tf.nest.flatten(values), [("", device) for device in devices])
    with tf.device(home):
        for update, given in zip(updates, tf.nest.pack_sequence_as(values, moved), strict=True):
            update.apply(given)


def read_together(results: Any) -> Any:
    """Rewires the function that is being traced, so that the small variables behind `results` arrive together."""
    behind = stand_ins.operations_behind(results)
    reads, routes = [], []
    for variable, handle in next(iter(behind)).graph.captures if behind else ():
        needed = [op.outputs[0] for op in handle.consumers() if op in behind]
        # A read that may follow a write has to stay where it is.
        if needed and all(op.type == "ReadVariableOp" and not op.control_inputs for op in handle.consumers()):
            reads.append(needed)
            routes.append((variable.device, ""))
    users = {op for its in reads for read in its for op in read.consumers()}
    moved = _move([its[0] for its in reads], routes)
    instead = {id(read): value for its, value in zip(reads, moved, strict=True) for read in its}
    for op in users:
        for place, given in enumerate(list(op.inputs)):
            if id(given) in instead:
                op._update_input(place, instead[id(given)])
    return tf.nest.map_structure(lambda each: instead.get(id(each), each), results)


def _move(tensors: Sequence[Any], routes: Sequence[tuple[str, str]]) -> list[Any]:
    """A route is from one device to another, where "" is the one that runs the function."""
    moved, parcels = list(tensors), defaultdict(list)
    for place, (tensor, route) in enumerate(zip(tensors, routes, strict=True)):
        if any(route) and _is_worth_packing(tensor):
            parcels[route].append(place)
    for (source, destination), places in parcels.items():
        with tf.device(source):
            vectors = [tf.reshape(tf.bitcast(tensors[place], tf.uint8), [-1]) for place in places]
            vector = tf.concat(vectors, 0)
        with tf.device(destination):
            for place, part in zip(places, tf.split(vector, [each.shape[0] for each in vectors]), strict=True):
                like = tensors[place]
                moved[place] = tf.bitcast(tf.reshape(part, [*like.shape, like.dtype.size]), like.dtype)
    return moved


def _is_worth_packing(tensor: Any) -> bool:
    """A constant is made where it is used."""
    if not tf.is_symbolic_tensor(tensor) or tensor.op.type == "Const":
        return False
    return tensor.dtype in _TYPES and 0 < (tensor.shape.num_elements() or 0) <= _SMALL
