import numpy as np
import tensorflow as tf

from tfmigrate_compat.sync import aggregate
from tfmigrate_compat.sync.messages import Message, decode, encode


def test_sparse_gradients_are_averaged_exactly_as_tensorflows_accumulator_does():
    random = np.random.default_rng(0)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        ids, rows = tf.compat.v1.placeholder(tf.int64), tf.compat.v1.placeholder(tf.float32)
        count = tf.compat.v1.placeholder(tf.int32)
        accumulator = tf.compat.v1.SparseConditionalAccumulator(tf.float32, shape=())
        give = accumulator.apply_grad(ids, rows, local_step=10**6)
        take = accumulator.take_grad(count)
        for _ in range(100):
            indices = [random.integers(8, size=random.integers(1, 7)) for _ in range(random.integers(1, 5))]
            values = [random.normal(size=(len(each), 2)).astype(np.float32) for each in indices]
            for pair in zip(indices, values, strict=True):
                session.run(give, dict(zip([ids, rows], pair, strict=True)))
            expected_indices, expected_values, _ = session.run(take, {count: len(indices)})

            got_values, got_indices = aggregate.sparse(values, indices, sums=False)

            np.testing.assert_array_equal(got_indices, expected_indices)
            np.testing.assert_allclose(got_values, expected_values, rtol=1e-6)


def test_a_worker_that_touched_no_row_changes_no_average():
    rows, none = np.ones((1, 2, 2), np.float32), np.ones((0, 2, 2), np.float32)
    values, indices = aggregate.sparse([none, rows, none], [np.zeros(0, int), np.array([4]), np.zeros(0, int)], False)
    assert (values.tolist(), indices.tolist()) == (rows.tolist(), [4])


def test_dense_gradients_are_added_in_the_order_given_and_left_unchanged():
    gradients = [np.array(value, np.float32) for value in (1e8, -1e8, 3)]
    assert aggregate.dense(gradients, sums=True) == 3
    assert aggregate.dense(gradients[::-1], sums=True) == 0
    assert aggregate.dense(gradients, sums=False) == 1
    assert gradients[0] == 1e8


def test_arrays_of_any_shape_and_type_survive_a_message():
    arrays = [np.int64(7), np.zeros((0, 3), np.float16), np.arange(6.0).reshape(2, 3).T, np.array([True])]
    arrays.append(np.ones(3, tf.bfloat16.as_numpy_dtype))
    message = decode(*encode(Message("kind", {"fact": [1]}, {"a": arrays, "b": []})))
    assert (message.kind, message.facts, message.arrays["b"]) == ("kind", {"fact": [1]}, [])
    for got, sent in zip(message.arrays["a"], arrays, strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)
