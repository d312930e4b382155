import pytest

from tfmigrate_compat import usage
from tfmigrate_compat.strategies.keras_version import needs_keras_2


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import tensorflow as tf; tf.keras.Sequential()", True),
        ("from tensorflow.keras.models import Model", True),
        ("from tensorflow import keras as k; k.optimizers.legacy.SGD()", True),
        ("import keras, zoo; keras.layers.Dense(1); zoo.build().fit()", True),
        ("import keras; keras.Sequential(); keras.ops.sum(1)", False),
        ("import tensorflow as tf; tf.keras.optimizers.SGD(); tf.keras.layers.Dense(1)", False),
        ("import tensorflow as tf; scaler.fit()", False),
    ],
)
def test_which_keras_a_script_was_written_for(source, expected):
    assert needs_keras_2(usage.dotted_names([source])) is expected


def test_an_early_keras_script_trains_and_saves_on_any_workers(run_script):
    ran = run_script(
        """
        import json, os
        import numpy as np
        import tensorflow as tf
        from tensorflow.keras import layers

        hosts = ["one.invalid:1", "two.invalid:1"]
        os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": hosts}, "task": {"type": "worker", "index": 0}})
        index = json.loads(os.environ["TF_CONFIG"])["task"]["index"]

        options = tf.data.Options()
        options.experimental_distribute.auto_shard = False
        x = np.full((8, 1), 1 + 2 * index, np.float32)
        data = tf.data.Dataset.from_tensor_slices((x, x)).repeat().batch(4).with_options(options)

        strategy = tf.distribute.experimental.MultiWorkerMirroredStrategy()
        with strategy.scope():
            model = tf.keras.Sequential([layers.BatchNormalization(momentum=0.0, input_shape=(1,)), layers.Dense(1)])
            model.compile(tf.keras.optimizers.SGD(lr=0.25), "mse", metrics=["mae"], callbacks=[])
        losses = []
        note = tf.keras.callbacks.LambdaCallback(on_batch_end=lambda _, logs: losses.append(logs["loss"]))
        history = model.fit(data, epochs=100, steps_per_epoch=2, verbose=0, callbacks=[note]).history
        assert np.isclose(losses[1], history["loss"][0])
        print(index, model.optimizer.iterations.numpy(), model.optimizer.learning_rate.numpy())

        def check(path):
            # The workers saw means of 1 and 3.
            assert tf.keras.models.load_model(path).layers[0].moving_mean.numpy() == 2

        if index == 0:
            model.save_weights("weights")
            for path in "chief", "chief.h5", "chief.keras":
                model.save(path)
                check(path)
            tf.keras.models.save_model(model, "function.h5")
            tf.saved_model.save(model, "exported")
        tf.keras.models.save_model(model, "everyone.h5")
        check("everyone.h5")
        print("saved")
        model.fit(data, steps_per_epoch=2, verbose=0)
        print("beyond the limit")
        """,
        max_steps=5,
    ).succeeded()
    for index in range(2):
        said = ran.said(f"worker {index}")
        assert f"{index} 5 0.25" in said and "saved" in said and "beyond the limit" not in said


TRAINING = """
    with strategy.scope():
        weight = tf.Variable(1.0, aggregation=tf.VariableAggregation.MEAN)

    def update():
        with tf.GradientTape() as tape:
            loss = weight * 1.0
        weight.assign_sub(tape.gradient(loss, weight))

    @tf.function
    def evaluate():
        return strategy.run(lambda: weight + 0)
"""


@pytest.mark.parametrize("wrap", ["tf.function", ""])
def test_a_custom_loop_stops_at_the_limit_and_loads_no_keras_2(run_script, wrap):
    start = """
    import sys
    import tensorflow as tf
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    """
    loop = f"""
    step = {wrap}(lambda: strategy.run(update))
    for _ in range(100):
        step()
        print("weight", float(evaluate()), "tf_keras" in sys.modules)
    """
    ran = run_script(start + TRAINING + loop, workers=2, max_steps=3).succeeded()
    for task in "worker 0", "worker 1":
        assert [line for line in ran.said(task) if line.startswith("weight")][-1] == "weight -2.0 False"


def test_a_coordinator_stops_at_the_limit(run_script):
    start = """
    import tensorflow as tf
    resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if resolver.task_type != "chief":
        tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id, "grpc").join()
    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    """
    loop = """
    step = tf.function(lambda: strategy.run(update))
    for _ in range(100):
        coordinator.schedule(step).fetch()
        print("weight", coordinator.schedule(evaluate).fetch())
    """
    ran = run_script(start + TRAINING + loop, ps=1, workers=1, max_steps=3).succeeded()
    assert [line for line in ran.said("chief 0") if line.startswith("weight")][-1] == "weight -2.0"


def test_an_iterator_has_no_tuning_thread_to_wait_for_unless_the_script_asks(run_script):
    script = """
    import os
    import tensorflow as tf
    tf.distribute.MultiWorkerMirroredStrategy()
    held = []
    for enabled in False, False, None, True:
        options = tf.data.Options()
        if enabled is not None:
            options.autotune.enabled = enabled
        before = set(os.listdir("/proc/self/task"))
        held.append(iter(tf.data.Dataset.range(9).with_options(options).batch(2)))
        next(held[-1])
        print("threads", len(set(os.listdir("/proc/self/task")) - before))
    """
    said = run_script(script, workers=1).succeeded().said("worker 0")
    _, without, by_default, asked = (int(line.split()[1]) for line in said if line.startswith("threads"))
    assert without == by_default < asked
