import json
import os
import tempfile

# Keras 3's `fit` fails on several workers, so this script needs `pip install tf-keras`.
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import tensorflow as tf

import rings

config = json.loads(os.environ["TF_CONFIG"])
strategy = tf.distribute.MultiWorkerMirroredStrategy()

batches = rings.batches(32 * len(config["cluster"]["worker"]))
with strategy.scope():
    model = tf.keras.Sequential([
        tf.keras.Input((2,)),
        tf.keras.layers.Dense(32, activation="relu"),
        tf.keras.layers.Dense(3, activation="softmax"),
    ])
    model.compile(tf.keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy", metrics=["accuracy"])

model.fit(batches, epochs=3, steps_per_epoch=32, verbose=2)

if config["task"]["index"] == 0:
    model.save("rings.keras")
    print("saved rings.keras")
else:
    # Every worker has to take part in this, or the others wait for ever.
    with tempfile.TemporaryDirectory() as unused_folder:
        model.save(os.path.join(unused_folder, "model.keras"))
