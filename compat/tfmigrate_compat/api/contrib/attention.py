"""The attention of tf.contrib.seq2seq, with its variable names."""

from typing import Any, NamedTuple

import tensorflow as tf

from tfmigrate_compat.api import weights

__all__ = ["AttentionWrapper", "AttentionWrapperState", "BahdanauAttention", "LuongAttention"]


class _Owner:
    """Keeps the variables that its first use makes."""

    def __init__(self, name: str) -> None:
        self.name, self.scope = name, None

    def entered(self) -> Any:
        if self.scope is None:
            with weights.scope(None, self.name) as self.scope:
                pass
        return weights.scope(self.scope)


class _Projection(_Owner):
    def __call__(self, inputs: tf.Tensor, units: int) -> tf.Tensor:
        with self.entered():
            return tf.tensordot(inputs, weights.get("kernel", [int(inputs.shape[-1]), units], inputs.dtype), 1)


class _Mechanism(_Owner):
    def __init__(self, name: str, num_units: int, memory: tf.Tensor, lengths: Any) -> None:
        super().__init__(name)
        batch, time = tf.shape(memory)[0], tf.shape(memory)[1]
        self.is_present = tf.sequence_mask(tf.fill([batch], time) if lengths is None else lengths, time)
        self.units, self.values = num_units, memory * tf.cast(self.is_present, memory.dtype)[:, :, None]
        self.keys = _Projection("memory_layer")(self.values, num_units)

    def score(self, query: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def __call__(self, query: tf.Tensor) -> tf.Tensor:
        with self.entered():
            return tf.nn.softmax(tf.where(self.is_present, self.score(query), -float("inf")))


class LuongAttention(_Mechanism):
    def __init__(
        self,
        num_units: int,
        memory: tf.Tensor,
        memory_sequence_length: Any = None,
        scale: bool = False,
        name: Any = None,
    ) -> None:
        super().__init__("luong_attention", num_units, memory, memory_sequence_length)
        self.scale = scale

    def score(self, query: tf.Tensor) -> tf.Tensor:
        scores = tf.reduce_sum(self.keys * query[:, None], -1)
        return scores * weights.get("attention_g", initializer=1.0) if self.scale else scores


class BahdanauAttention(_Mechanism):
    def __init__(
        self,
        num_units: int,
        memory: tf.Tensor,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        name: Any = None,
    ) -> None:
        super().__init__("bahdanau_attention", num_units, memory, memory_sequence_length)
        self.normalize, self.project = normalize, _Projection("query_layer")

    def score(self, query: tf.Tensor) -> tf.Tensor:
        mixed = self.keys + self.project(query, self.units)[:, None]
        direction = weights.get("attention_v", [self.units], query.dtype)
        if self.normalize:
            direction = direction * weights.get("attention_g", initializer=self.units**-0.5) / tf.norm(direction)
            mixed += weights.get("attention_b", [self.units], query.dtype, tf.zeros_initializer())
        return tf.reduce_sum(direction * tf.tanh(mixed), -1)


class AttentionWrapperState(NamedTuple):
    cell_state: Any
    attention: Any
    alignments: Any

    def clone(self, **changes: Any) -> "AttentionWrapperState":
        return self._replace(**changes)


class AttentionWrapper(_Owner):
    def __init__(
        self,
        cell: Any,
        attention_mechanism: _Mechanism,
        attention_layer_size: int | None = None,
        *,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__(name or "attention_wrapper")
        self.cell, self.mechanism, self.initial_cell_state = cell, attention_mechanism, initial_cell_state
        self.project = _Projection("attention_layer") if attention_layer_size else None
        self.size = attention_layer_size or int(attention_mechanism.values.shape[-1])
        self.output_attention, self.output_size = output_attention, self.size if output_attention else cell.output_size
        self.state_size = AttentionWrapperState(cell.state_size, self.size, attention_mechanism.values.shape[1:2])

    def zero_state(self, batch_size: Any, dtype: tf.DType) -> AttentionWrapperState:
        given = self.initial_cell_state
        alignments = tf.zeros_like(self.mechanism.is_present, dtype)
        attention = tf.zeros([tf.shape(alignments)[0], self.size], dtype)
        return AttentionWrapperState(
            self.cell.zero_state(batch_size, dtype) if given is None else given, attention, alignments
        )

    def __call__(self, inputs: tf.Tensor, state: AttentionWrapperState) -> tuple[tf.Tensor, AttentionWrapperState]:
        with self.entered():
            output, cell_state = self.cell(tf.concat([inputs, state.attention], -1), state.cell_state)
            alignments = self.mechanism(output)
            context = tf.reduce_sum(alignments[:, :, None] * self.mechanism.values, 1)
            attention = self.project(tf.concat([output, context], 1), self.size) if self.project else context
        return attention if self.output_attention else output, AttentionWrapperState(cell_state, attention, alignments)
