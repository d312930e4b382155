"""Assignment: predict ratings from embeddings of users and films. Each step touches only a few rows."""
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from tf2_support import cluster, loops, optimizers, steps, weights

strategy = tf.distribute.MultiWorkerMirroredStrategy()
cluster.use(strategy)

USERS, FILMS, WIDTH = 60, 40, 4


def ratings(count, rng):
    truth = np.random.RandomState(0)
    tastes, traits = truth.randn(USERS, 2), truth.randn(FILMS, 2)
    users, films = rng.randint(USERS, size=count), rng.randint(FILMS, size=count)
    return users, films, (tastes[users] * traits[films]).sum(1)


class Recommender(object):
    def __init__(self, users=None, films=None, stars=None):
        self.users = steps.as_input(users, tf.int32, shape=[None])
        self.films = steps.as_input(films, tf.int32, shape=[None])
        self.stars = steps.as_input(stars, tf.float32, shape=[None])
        start = tf.random_normal_initializer(stddev=0.3)
        tastes = weights.get("tastes", [USERS, WIDTH], initializer=start)
        traits = weights.get("traits", [FILMS, WIDTH], initializer=start)
        match = tf.nn.embedding_lookup(tastes, self.users) * tf.nn.embedding_lookup(traits, self.films)
        self.error = tf.reduce_mean(tf.square(tf.reduce_sum(match, 1) - self.stars))

    def feed(self, users, films, stars):
        return {"users": users, "films": films, "stars": stars}


index = cluster.task_index

optimizer = optimizers.Synchronous(optimizers.Adagrad(0.5), reduce="MEAN")


@steps.Model
def model(users=None, films=None, stars=None, training=False):
    recommender = Recommender(users=users, films=films, stars=stars)
    if training:
        optimizer.minimize(recommender.error, weights.global_step())
    return SimpleNamespace(recommender=recommender)


@steps.step
def train_op(users=None, films=None, stars=None):
    model(users=users, films=films, stars=stars, training=True)


@steps.step
def compute_error(users=None, films=None, stars=None):
    outputs = model(users=users, films=films, stars=stars)
    return outputs.recommender.error


built = model.build(training=True)
recommender = built.recommender

rng = np.random.RandomState(index + 1)
with loops.Loop():
    for step in range(301):
        train_op(**recommender.feed(*ratings(32, rng)))
        if index == 0 and step % 100 == 0:
            error = compute_error(**recommender.feed(*ratings(1000, np.random.RandomState(9))))
            print("step %d, squared error %.3f" % (step, error))
