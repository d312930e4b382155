"""The layers that took tf.feature_column's columns. TensorFlow 2 kept the columns, and Keras 3 dropped the layers."""

from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from . import partitions, tracing, weights

_Cache = tf.__internal__.feature_column.FeatureTransformationCache


class _State(tf.__internal__.feature_column.StateManager):
    """Keeps a column's variables in `weights`, and its lookup tables from one pass to the next."""

    def __init__(self, trainable: bool) -> None:
        self.trainable = trainable
        self.variables: dict[tuple[str, str], tf.Variable] = {}
        self.tables: dict[tuple[str, str], Any] = tracing.once(lambda: {})

    def create_variable(self, column: Any, name: str, shape: Any, trainable: bool, **options: Any) -> tf.Variable:
        is_trained = trainable and self.trainable
        self.variables[column.name, name] = weights.get(name, shape, None, options["initializer"], None, is_trained)
        return self.variables[column.name, name]

    def get_variable(self, column: Any, name: str) -> tf.Variable:
        return self.variables[column.name, name]

    def add_resource(self, column: Any, name: str, resource: Any) -> None:
        self.tables[column.name, name] = resource

    def has_resource(self, column: Any, name: str) -> bool:
        return (column.name, name) in self.tables

    def get_resource(self, column: Any, name: str) -> Any:
        return self.tables[column.name, name]


def _dense(column: Any, cache: Any, state: _State) -> tf.Tensor:
    column.create_state(state)
    if hasattr(column, "dimension"):  # an embedding
        table = state.get_variable(column, "embedding_weights")
        ids, scales = column.categorical_column.get_sparse_tensors(cache, state)
        return partitions.safe_embedding_lookup_sparse(table, ids, scales, column.combiner, max_norm=column.max_norm)
    values = column.get_dense_tensor(cache, state)
    return tf.reshape(values, [tf.shape(values)[0], column.variable_shape.num_elements()])


def input_layer(features: Mapping[str, Any], feature_columns: Iterable[Any], trainable: bool = True) -> tf.Tensor:
    """The columns side by side, in the order of their names."""
    cache, state, parts = _Cache(features), _State(trainable), []
    with weights.scope(None, "input_layer"):
        for column in sorted(feature_columns, key=lambda each: each.name):
            with weights.scope(column.name):
                parts.append(_dense(column, cache, state))
    return tf.concat(parts, 1)


def linear_model(
    features: Mapping[str, Any],
    feature_columns: Iterable[Any],
    units: int = 1,
    sparse_combiner: str = "sum",
    trainable: bool = True,
) -> tf.Tensor:
    cache, state, terms = _Cache(features), _State(trainable), []
    with weights.scope(None, "linear_model"):
        for column in sorted(feature_columns, key=lambda each: each.name):
            is_sparse = hasattr(column, "get_sparse_tensors")
            rows = column.num_buckets if is_sparse else column.variable_shape.num_elements()
            with weights.scope(column.name):
                table = weights.get("weights", [rows, units], None, tf.zeros, trainable=trainable)
                if is_sparse:
                    ids, scales = (_as_matrix(each) for each in column.get_sparse_tensors(cache, state))
                    terms.append(partitions.safe_embedding_lookup_sparse(table, ids, scales, sparse_combiner))
                else:
                    terms.append(_dense(column, cache, state) @ table)
        return tf.add_n(terms) + weights.get("bias_weights", [units], None, tf.zeros, trainable=trainable)


def _as_matrix(values: tf.SparseTensor | None) -> tf.SparseTensor | None:
    return None if values is None else tf.sparse.reshape(values, [tf.shape(values)[0], -1])
