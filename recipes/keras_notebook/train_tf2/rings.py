import numpy as np
import tensorflow as tf


def points(count, seed):
    random = np.random.default_rng(seed)
    ring = random.integers(3, size=count)
    angle = random.uniform(0, 2 * np.pi, count)
    radius = ring + 0.5 + random.normal(0, 0.1, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1).astype("float32"), ring


def batches(size):
    return tf.data.Dataset.from_tensor_slices(points(2048, seed=1)).shuffle(2048, seed=0).repeat().batch(size)
