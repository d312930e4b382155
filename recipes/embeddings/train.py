"""Assignment: predict ratings from embeddings of users and films. Each step touches only a few rows."""
import sys

import numpy as np
import tensorflow as tf

USERS, FILMS, WIDTH = 60, 40, 4


def ratings(count, rng):
    truth = np.random.RandomState(0)
    tastes, traits = truth.randn(USERS, 2), truth.randn(FILMS, 2)
    users, films = rng.randint(USERS, size=count), rng.randint(FILMS, size=count)
    return users, films, (tastes[users] * traits[films]).sum(1)


class Recommender(object):
    def __init__(self):
        self.users = tf.placeholder(tf.int32, [None])
        self.films = tf.placeholder(tf.int32, [None])
        self.stars = tf.placeholder(tf.float32, [None])
        start = tf.random_normal_initializer(stddev=0.3)
        tastes = tf.get_variable("tastes", [USERS, WIDTH], initializer=start)
        traits = tf.get_variable("traits", [FILMS, WIDTH], initializer=start)
        match = tf.nn.embedding_lookup(tastes, self.users) * tf.nn.embedding_lookup(traits, self.films)
        self.error = tf.reduce_mean(tf.square(tf.reduce_sum(match, 1) - self.stars))

    def feed(self, users, films, stars):
        return {self.users: users, self.films: films, self.stars: stars}


job, index = sys.argv[1], int(sys.argv[2])
cluster = tf.train.ClusterSpec({"ps": ["localhost:2222"], "worker": ["localhost:2223", "localhost:2224"]})
server = tf.train.Server(cluster, job_name=job, task_index=index)
if job == "ps":
    server.join()

with tf.device(tf.train.replica_device_setter(worker_device="/job:worker/task:%d" % index, cluster=cluster)):
    recommender = Recommender()
    optimizer = tf.train.SyncReplicasOptimizer(tf.train.AdagradOptimizer(0.5), 2, 2)
    train_op = optimizer.minimize(recommender.error, tf.train.get_or_create_global_step())

rng = np.random.RandomState(index + 1)
with tf.train.MonitoredTrainingSession(server.target, index == 0, hooks=[optimizer.make_session_run_hook(index == 0)]) as sess:
    for step in range(301):
        sess.run(train_op, recommender.feed(*ratings(32, rng)))
        if index == 0 and step % 100 == 0:
            error = sess.run(recommender.error, recommender.feed(*ratings(1000, np.random.RandomState(9))))
            print("step %d, squared error %.3f" % (step, error))
