"""The four models as TensorFlow's guides to custom loops would have them. Arguments: the model and the strategy."""

import itertools
import sys

import keras
import tensorflow as tf
import workloads

name, kind = sys.argv[1:]
resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
workers = resolver.cluster_spec().num_tasks("worker")
if kind == "mirrored":
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
elif resolver.task_type == "chief":
    strategy = tf.distribute.ParameterServerStrategy(resolver)
else:
    tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id).join()


def build_model():
    layers = keras.layers
    if name == "embedding":
        stack = [keras.Input([workloads.WORDS], dtype="int64")]
        stack += [layers.Embedding(workloads.VOCABULARY, workloads.FEATURES), layers.GlobalAveragePooling1D()]
    elif name == "convolutional":
        stack = [keras.Input([workloads.PIXELS]), layers.Reshape([28, 28, 1])]
        for filters in workloads.FILTERS:
            stack += [layers.Conv2D(filters, 5, padding="same", activation="relu"), layers.MaxPooling2D()]
        stack.append(layers.Flatten())
    else:
        stack = [keras.Input([workloads.PIXELS])]
        stack += [layers.Dense(workloads.WIDTH, "relu") for _ in range(workloads.HIDDEN_LAYERS[name])]
    return keras.Sequential([*stack, layers.Dense(workloads.CLASSES)])


def dataset_fn(context):
    return tf.data.Dataset.from_tensor_slices(workloads.examples(name, context.input_pipeline_id)).repeat().prefetch(2)


with strategy.scope():
    model = build_model()
    optimizer = keras.optimizers.SGD(workloads.LEARNING_RATE)


@tf.function
def train_step(iterator):
    def step_fn(inputs, labels):
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(inputs, training=True))
            loss = tf.nn.compute_average_loss(losses)
        optimizer.apply_gradients(
            zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables, strict=True)
        )
        return loss

    return strategy.reduce("SUM", strategy.run(step_fn, next(iterator)), axis=None)


meter = workloads.Meter()
if kind == "mirrored":
    iterator = iter(strategy.distribute_datasets_from_function(dataset_fn))
    for step in itertools.count():
        train_step(iterator).numpy()
        if resolver.task_id == 0:
            meter.note(step)
else:
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    per_worker = tf.function(lambda: strategy.distribute_datasets_from_function(dataset_fn))
    iterator = iter(coordinator.create_per_worker_dataset(per_worker))
    # The guide schedules an epoch and then joins. A batch for each worker counts as one update.
    for step in itertools.count(step=10):
        meter.note(step)
        for _ in range(10 * workers):
            coordinator.schedule(train_step, args=(iterator,))
        coordinator.join()
