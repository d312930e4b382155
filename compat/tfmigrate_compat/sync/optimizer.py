"""SyncReplicasOptimizer of all three generations.

The hub keeps workers in step, so the tokens, queue runner and hook that scripts had to start are left with nothing to
do. They are still here, and a script may use or forget them.
"""

import functools
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import tensorflow as tf
import tensorflow.compat.v1 as tf1

from tfmigrate_compat.errors import BadInput
from tfmigrate_compat.sync import graphs
from tfmigrate_compat.sync.update import Update


class SyncReplicasOptimizer(tf1.train.Optimizer):
    """Takes the arguments of 1.x and SyncReplicasOptimizerV2, which average, or those of 0.x, which sums."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Only 0.x has a replica_id. It comes fifth, where the others have a list of variables.
        self.sums = "replica_id" in kwargs or (len(args) > 4 and isinstance(args[4], Integral | tf.Tensor))
        (self._configure_summing if self.sums else self._configure)(*args, **kwargs)

    def _configure_summing(
        self,
        opt: Any,
        replicas_to_aggregate: int,
        variable_averages: Any = None,
        variables_to_average: Any = None,
        replica_id: Any = None,
        total_num_replicas: int = 0,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        self._replica_id = replica_id
        averages = (variable_averages, variables_to_average)
        self._configure(opt, replicas_to_aggregate, total_num_replicas, *averages, use_locking, name)

    def _configure(
        self,
        opt: Any,
        replicas_to_aggregate: int,
        total_num_replicas: int | None = None,
        variable_averages: Any = None,
        variables_to_average: Any = None,
        use_locking: bool = False,
        name: str = "sync_replicas",
    ) -> None:
        super().__init__(use_locking, name)
        if replicas_to_aggregate is None or replicas_to_aggregate < 1:
            raise BadInput(f"replicas_to_aggregate must be at least 1, not {replicas_to_aggregate}")
        self.replicas_to_aggregate = self._replicas_to_aggregate = int(replicas_to_aggregate)
        self.total_num_replicas = self._total_num_replicas = int(total_num_replicas or replicas_to_aggregate)
        self._opt = opt
        self._variable_averages = variable_averages
        self._variables_to_average = variables_to_average
        self._gradients_applied = False

    def compute_gradients(self, *args: Any, **kwargs: Any) -> Any:
        return self._opt.compute_gradients(*args, **kwargs)

    def apply_gradients(self, grads_and_vars: Iterable[Any], global_step: Any = None, name: str | None = None) -> Any:
        """Returns the train op, whose value is the new global step: in 0.x, once for each replica."""
        pairs = [tuple(pair) for pair in grads_and_vars]
        if not pairs:
            raise ValueError("Must supply at least one variable")
        if global_step is None:
            raise ValueError("Global step is required to check staleness")
        graph = global_step.graph
        if graph._get_control_flow_context() or tf1.get_default_graph().building_function:
            raise BadInput("a SyncReplicasOptimizer cannot apply gradients inside tf.cond, tf.while_loop or a function")
        self._global_step = global_step
        self._older_variables = tf1.global_variables()
        update = Update(
            pairs,
            global_step,
            self._apply_totals,
            sums=self.sums,
            quorum=self.replicas_to_aggregate,
            replicas=self.total_num_replicas,
            name=name or self._name,
        )
        with graphs.adding_to(graph):
            self._nothing = self.local_step_init_op = self.chief_init_op = tf.no_op(f"{self._name}_nothing")
        self._gradients_applied = True
        return update.train_op

    def _apply_totals(self, pairs: list[tuple[Any, tf.Variable]]) -> list[tf.Operation]:
        ops = [self._opt.apply_gradients(pairs, self._global_step)]
        if self._variable_averages is not None:
            ops.append(self._variable_averages.apply(self._variables_to_average))
        return ops

    def get_slot(self, *args: Any, **kwargs: Any) -> Any:
        return self._opt.get_slot(*args, **kwargs)

    def get_slot_names(self, *args: Any, **kwargs: Any) -> Any:
        return self._opt.get_slot_names(*args, **kwargs)

    def variables(self) -> Any:
        return self._opt.variables()

    @functools.cached_property
    def ready_for_local_init_op(self) -> tf.Tensor:
        with graphs.adding_to(self._graph("ready_for_local_init_op")):
            return tf1.report_uninitialized_variables(self._older_variables)

    @functools.cached_property
    def _sync_token_queue(self) -> tf.queue.FIFOQueue:
        with graphs.adding_to(self._graph("get_chief_queue_runner()")):
            return tf.queue.FIFOQueue(-1, self._global_step.dtype.base_dtype, shapes=(), name="sync_token_q")

    def get_chief_queue_runner(self) -> tf1.train.QueueRunner:
        return _IdleRunner(self._sync_token_queue, [self._nothing], self._nothing, self._nothing)

    def get_init_tokens_op(self, num_tokens: int = -1) -> tf.Operation:
        self._graph("get_init_tokens_op()")
        return self._nothing

    def get_clean_up_op(self) -> tf.Operation:
        self._graph("get_clean_up_op()")
        return self._nothing

    def make_session_run_hook(self, is_chief: bool, num_tokens: int = -1) -> tf1.train.SessionRunHook:
        return tf1.train.SessionRunHook()

    def _graph(self, asker: str) -> tf.Graph:
        if not self._gradients_applied:
            raise ValueError(f"{asker} should be used after apply_gradients().")
        return self._global_step.graph


class _IdleRunner(tf1.train.QueueRunner):
    def create_threads(self, *args: Any, **kwargs: Any) -> list[Any]:
        return []
