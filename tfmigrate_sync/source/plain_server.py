"""The script of a task that only serves, where the user's program expects that server to be running already.

It is run in a task like a user's script, and never imported. Its argument is JSON in the form of TF_CONFIG.
"""

import json
import sys

if __name__ == "__main__":
    import tensorflow as tf

    config = json.loads(sys.argv[1])
    cluster = tf.train.ClusterSpec(config["cluster"])
    tf.distribute.Server(cluster, job_name=config["task"]["type"], task_index=config["task"]["index"]).join()
