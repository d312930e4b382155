"""The four models, as TensorFlow 1 graphs."""

import tensorflow.compat.v1 as tf
import workloads


def define_inputs(model):
    dtype, size = (tf.int64, workloads.WORDS) if model == "embedding" else (tf.float32, workloads.PIXELS)
    inputs = tf.placeholder(dtype, [None, size])
    labels = tf.placeholder(tf.int64, [None])
    return inputs, labels


def kernel_and_bias(name, shape):
    with tf.variable_scope(name):
        return tf.get_variable("kernel", shape), tf.get_variable("bias", shape[-1:], initializer=tf.zeros_initializer())


def dense(inputs, units, name):
    kernel, bias = kernel_and_bias(name, [int(inputs.shape[1]), units])
    return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)


def convolution(images, filters, name):
    kernel, bias = kernel_and_bias(name, [5, 5, int(images.shape[3]), filters])
    features = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(images, kernel, [1, 1, 1, 1], "SAME"), bias))
    return tf.nn.max_pool(features, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")


def loss_of(model, inputs, labels):
    if model == "embedding":
        table = tf.get_variable("table", [workloads.VOCABULARY, workloads.FEATURES])
        hidden = tf.reduce_mean(tf.nn.embedding_lookup(table, inputs), 1)
    elif model == "convolutional":
        hidden = tf.reshape(inputs, [-1, 28, 28, 1])
        for layer, filters in enumerate(workloads.FILTERS):
            hidden = convolution(hidden, filters, f"convolution{layer}")
        hidden = tf.reshape(hidden, [-1, 7 * 7 * workloads.FILTERS[-1]])
    else:
        hidden = inputs
        for layer in range(workloads.HIDDEN_LAYERS[model]):
            hidden = tf.nn.relu(dense(hidden, workloads.WIDTH, f"hidden{layer}"))
    logits = dense(hidden, workloads.CLASSES, "output")
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
