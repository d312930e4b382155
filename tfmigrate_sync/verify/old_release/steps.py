# mypy: allow-untyped-defs
"""Reports the script's `Session.run` calls, and keeps the real SyncReplicasOptimizer in lock-step."""

from __future__ import absolute_import

import os
import re
import sys
import threading

import numpy as np
import tensorflow as tf
from tensorflow.python.client.session import BaseSession, _FetchMapper
from tensorflow.python.training import supervisor

from .bridge import unpacked

# Between the user's call and Session.run. A call that a hook or a queue runner makes passes through other files.
GO_BETWEENS = "monitored_session.py", "ops.py", "variables.py", "resource_variable_ops.py", "learning.py"
TENSORFLOW = re.compile(r".*/tensorflow(_core)?/(python|contrib)/")
GRADIENT = re.compile(r"(.*/)?gradients(_\d+)?/")
APPLY = re.compile(r"(Resource)?(Sparse)?Apply")
WRITE = re.compile(r"Assign|(Resource)?Scatter(?!Nd$)")
UNSHARED = re.compile(r"Random(Shuffle|UniformInt|Gamma|Poisson)|Multinomial|Shuffle|Parameterized|.*CandidateSampler")
RANDOM = re.compile(r"Random|TruncatedNormal|ParameterizedTruncated")


class Steps(object):
    def __init__(self, bridge, workers, device):
        self.has_begun = False
        self.doubts = set()
        self._bridge, self._workers, self._device = bridge, workers, device
        self._optimizers, self._session, self._run = [], None, BaseSession.run
        self._trained_in = self._trainer = None  # the session and the thread of the latest step
        self._quorums = {}  # by the train op of a synchronous optimizer
        self._plans = {}  # by what is fetched
        self._set_up = []  # the assignments that ran before training
        bridge.services.update(read=self._read, write=self._write)
        self._patch_tensorflow()

    def _patch_tensorflow(self):
        initialize = tf.train.Optimizer.__init__

        def note_optimizer(optimizer, *arguments, **keywords):
            self._optimizers.append(optimizer)
            initialize(optimizer, *arguments, **keywords)

        def run(session, fetches, feed_dict=None, options=None, run_metadata=None):
            frame = _users_frame(sys._getframe(1))
            if frame is None:
                results = self._run(session, fetches, feed_dict, options, run_metadata)
            else:
                results = self._observe(session, fetches, feed_dict, frame, (options, run_metadata))
            if self.has_begun and threading.current_thread() is self._trainer:
                self._note_edit(session, fetches)
            return results

        tf.train.Optimizer.__init__, BaseSession.run = note_optimizer, run
        supervisor.SVSummaryThread.run_loop = lambda thread: None  # it would take a batch at a moment of its own
        for name in "SyncReplicasOptimizer", "SyncReplicasOptimizerV2":
            if hasattr(tf.train, name):
                self._patch_optimizer(getattr(tf.train, name))

    def _patch_optimizer(self, kind):
        apply_gradients, get_tokens = kind.apply_gradients, kind.get_init_tokens_op

        def note_quorum(optimizer, *arguments, **keywords):
            train = apply_gradients(optimizer, *arguments, **keywords)
            self._quorums[getattr(train, "op", train)] = optimizer._replicas_to_aggregate
            return train

        def no_spare_tokens(optimizer, num_tokens=-1):
            """They let a worker run ahead of the update."""
            return get_tokens(optimizer, max(0, optimizer._replicas_to_aggregate - optimizer._total_num_replicas))

        kind.apply_gradients, kind.get_init_tokens_op = note_quorum, no_spare_tokens

    def _observe(self, session, fetches, feed, frame, options):
        self._session, plan = session, self._plan(session.graph, fetches)
        if plan["trains"] or plan["prepares"]:
            self._bridge.ask("enter", plan["quorum"], sorted(self.doubts), plan["kinds"], bool(plan["signal"]))
            self.has_begun, self._trained_in, self._trainer = True, session, threading.current_thread()
        elif not self.has_begun:
            self._set_up += plan["writes"]
        try:
            results = self._run(session, [fetches, plan["signal"]], feed, *options)[0]
        except tf.errors.OpError:
            if plan["trains"]:
                self._bridge.ask("withdraw")
            raise
        inputs = list(_inputs(session.graph, feed or {})) if plan["trains"] else []
        effects = set(self._quorums).union(plan["writes"] if plan["edits"] else ())
        outputs = [
            (name, result, not (isinstance(fetch, tf.Variable) or getattr(fetch, "op", None) in effects))
            for fetch, name, result in _results(fetches, results)
        ]
        self._bridge.ask("ran", plan["trains"], inputs, outputs, frame.f_code.co_filename, frame.f_lineno)
        return results

    def _note_edit(self, session, fetches):
        if self._plan(session.graph, fetches)["edits"]:
            self._session = session
            self._bridge.ask("edited", session is not self._trained_in)

    def _plan(self, graph, fetches):
        with graph.as_default():
            key = tuple(getattr(each, "op", each) for each in _FetchMapper.for_fetch(fetches).unique_fetches())
        if key not in self._plans:
            needed = _needed_for(key)
            quorum = next((count for op, count in self._quorums.items() if op in needed), None)
            writes = [op for op in needed if WRITE.match(op.type)]
            has_gradients = any(GRADIENT.match(op.name) for op in needed)
            weights = {each.op for each in graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)}
            writes_weights = any(op.inputs[0].op in weights for op in writes)
            by_hand = has_gradients and writes_weights
            trains = bool(quorum or by_hand or any(APPLY.match(op.type) for op in needed))
            for op in graph.get_operations() if trains else ():
                if UNSHARED.match(op.type):
                    self.doubts.add("it uses %s, whose numbers an old release cannot share" % op.type)
            self._plans[key] = {
                "trains": trains,
                "prepares": has_gradients and not self._quorums and self._workers > 1,
                "edits": writes_weights and not trains,
                "quorum": quorum,
                "writes": writes,
                "kinds": sorted({op.type for op in needed}),
                "signal": self._signal(graph, writes) if quorum == self._workers else [],
            }
        return self._plans[key]

    def _signal(self, graph, writes):
        """Workers would race to update moving statistics. This op lets the next one start, once these are made."""
        waiting = {op for op in _needed_for(self._quorums) if op.type.startswith("QueueDequeue") and _is_token(op)}
        early = [op for op in writes if not op._control_flow_context and waiting.isdisjoint(_needed_for([op]))]
        if not early:
            return []
        finalized, graph._finalized = graph._finalized, False
        with graph.as_default(), graph.device(self._device), graph.control_dependencies(early):
            signal = tf.py_func(lambda: np.bool_(self._bridge.ask("written")), [], [tf.bool])
        graph._finalized = finalized
        return signal

    def _variables(self):
        collect = self._session.graph.get_collection
        variables = collect("variables") + collect(tf.GraphKeys.TRAINABLE_VARIABLES)
        own = {id(getattr(each, "_local_steps", None)) for each in self._optimizers}  # how 0.x tells stale gradients
        return {each.op.name: each for each in variables if id(each) not in own}

    def _read(self):
        variables, graph = self._variables(), self._session.graph
        slots = {
            slot.op.name: kind
            for optimizer in self._optimizers
            for kind, by_weight in optimizer._slots.items()
            for slot in by_weight.values()
        }
        slots.update((name, "power") for name in variables if re.search(r"beta\d_power", name))
        random = set()
        assignments = {each.initializer for each in variables.values()}.union(self._set_up)
        for op in () if self.has_begun else sorted(assignments, key=lambda op: op._id):
            if any(RANDOM.match(each.type) or each.name in random for each in _needed_for([op.inputs[1].op])):
                random.add(op.inputs[0].op.name)
        trainable = {each.op.name for each in graph.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES)}
        values = self._values(variables)
        return [
            (name, values[name], name in trainable, name in random, slots.get(name, ""), variables[name].device)
            for name in sorted(values, key=lambda name: variables[name].op._id)
        ]

    def _values(self, variables):
        try:
            return self._run(self._session, variables)
        except tf.errors.FailedPreconditionError:  # a script need not initialize a variable that it never uses
            each = (self._values({name: variables[name]}) for name in variables) if len(variables) > 1 else ()
            return {name: value for found in each for name, value in found.items()}

    def _write(self, values):
        for name, value in values.items():
            initializer = self._variables()[name].initializer
            self._run(self._session, initializer, {initializer.inputs[1]: unpacked(value)})


def _users_frame(frame):
    while TENSORFLOW.match(frame.f_code.co_filename):
        is_final = type(frame.f_locals.get("self")).__name__ == "FinalOpsHook"
        if os.path.basename(frame.f_code.co_filename) not in GO_BETWEENS and not is_final:
            return None
        frame = frame.f_back
    return frame


def _is_token(dequeue):
    return dequeue.inputs[0].op.node_def.attr["shared_name"].s == b"sync_token_q"


def _needed_for(operations):
    found = set(operations)
    waiting = list(found)
    while waiting:
        op = waiting.pop()
        earlier = {tensor.op for tensor in op.inputs}.union(op.control_inputs) - found
        found |= earlier
        waiting += earlier
    return found


def _inputs(graph, feed):
    for key, value in feed.items():
        if not isinstance(key, (tuple, tf.SparseTensor)):
            tensor = graph.as_graph_element(key)
            yield tensor.op.name, np.asarray(value, tensor.dtype.as_numpy_dtype)


def _results(fetches, results):
    if isinstance(fetches, dict):  # under "caller", a monitored session keeps the script's apart from its hooks'
        pairs = [(fetches[key], results[key]) for key in (["caller"] if "caller" in fetches else fetches)]
    elif isinstance(fetches, (list, tuple)):
        pairs = zip(fetches, results)
    else:
        value = bytearray(results) if isinstance(results, bytes) else results  # Python 2 would send bytes as text
        is_plain = isinstance(value, (bytearray, np.ndarray, np.generic))
        return [(fetches, str(getattr(fetches, "name", fetches)), value)] if is_plain else []
    return [each for pair in pairs for each in _results(*pair)]
