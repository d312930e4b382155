"""The usual ones of tf.distributions, which left TensorFlow for a package of their own."""

import math
from typing import Any

import tensorflow as tf


class _Distribution:
    def log_prob(self, value: Any) -> tf.Tensor:
        raise NotImplementedError

    def draw(self, count: Any, seed: int | None) -> tf.Tensor:
        raise NotImplementedError

    def prob(self, value: Any) -> tf.Tensor:
        return tf.exp(self.log_prob(value))

    def sample(self, sample_shape: Any = (), seed: int | None = None) -> tf.Tensor:
        shape = tf.reshape(tf.cast(sample_shape, tf.int32), [-1])
        drawn = self.draw(tf.reduce_prod(shape), seed)
        shaped = tf.reshape(drawn, tf.concat([shape, tf.shape(drawn)[1:]], 0))
        return tf.ensure_shape(shaped, shaped.shape[: shape.shape[0]].concatenate(drawn.shape[1:]))


class Normal(_Distribution):
    def __init__(self, loc: Any, scale: Any) -> None:
        self.loc, self.scale = tf.convert_to_tensor(loc), tf.convert_to_tensor(scale)

    def draw(self, count: Any, seed: int | None) -> tf.Tensor:
        shape = tf.concat([[count], tf.shape(self.loc + self.scale)], 0)
        return tf.random.normal(shape, dtype=self.loc.dtype, seed=seed) * self.scale + self.loc

    def log_prob(self, value: Any) -> tf.Tensor:
        return -0.5 * tf.square((value - self.loc) / self.scale) - 0.5 * math.log(2 * math.pi) - tf.math.log(self.scale)

    def entropy(self) -> tf.Tensor:
        return 0.5 * math.log(2 * math.pi * math.e) + tf.math.log(self.scale * tf.ones_like(self.loc))

    def mean(self) -> tf.Tensor:
        return self.loc * tf.ones_like(self.scale)

    def stddev(self) -> tf.Tensor:
        return self.scale * tf.ones_like(self.loc)

    def kl_divergence(self, other: "Normal") -> tf.Tensor:
        ratio = tf.square(self.scale / other.scale)
        return 0.5 * (tf.square((self.loc - other.loc) / other.scale) + ratio - 1 - tf.math.log(ratio))


class Categorical(_Distribution):
    def __init__(self, logits: Any = None, probs: Any = None) -> None:
        self.logits = tf.math.log(probs) if logits is None else logits
        self.probs = tf.nn.softmax(logits) if probs is None else probs

    def draw(self, count: Any, seed: int | None) -> tf.Tensor:
        rows = tf.reshape(self.logits, [-1, tf.shape(self.logits)[-1]])
        drawn = tf.transpose(tf.random.categorical(rows, count, tf.int32, seed))
        return tf.reshape(drawn, tf.concat([[count], tf.shape(self.logits)[:-1]], 0))

    def log_prob(self, value: Any) -> tf.Tensor:
        chosen = tf.one_hot(tf.cast(value, tf.int32), tf.shape(self.logits)[-1], True, False)
        return tf.reduce_sum(tf.where(chosen, tf.nn.log_softmax(self.logits), 0.0), -1)

    def entropy(self) -> tf.Tensor:
        return -tf.reduce_sum(tf.nn.log_softmax(self.logits) * self.probs, -1)

    def mode(self) -> tf.Tensor:
        return tf.argmax(self.logits, -1, tf.int32)

    def kl_divergence(self, other: "Categorical") -> tf.Tensor:
        return tf.reduce_sum(self.probs * (tf.nn.log_softmax(self.logits) - tf.nn.log_softmax(other.logits)), -1)


class Bernoulli(_Distribution):
    def __init__(self, logits: Any = None, probs: Any = None) -> None:
        self.logits = tf.math.log(probs) - tf.math.log1p(-probs) if logits is None else logits
        self.probs = tf.sigmoid(logits) if probs is None else probs

    def draw(self, count: Any, seed: int | None) -> tf.Tensor:
        uniform = tf.random.uniform(tf.concat([[count], tf.shape(self.probs)], 0), dtype=self.probs.dtype, seed=seed)
        return tf.cast(uniform < self.probs, tf.int32)

    def log_prob(self, value: Any) -> tf.Tensor:
        value = tf.cast(value, self.logits.dtype)
        return value * tf.math.log_sigmoid(self.logits) + (1 - value) * tf.math.log_sigmoid(-self.logits)

    def mean(self) -> tf.Tensor:
        return self.probs


def kl_divergence(distribution_a: Any, distribution_b: Any) -> tf.Tensor:
    return distribution_a.kl_divergence(distribution_b)
