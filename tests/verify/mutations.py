"""Mistakes to plant in right conversions, and what verify must say of each."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from tfmigrate_sync.launch.job import Job
from tfmigrate_sync.verify import verify

FIXTURES = Path(__file__).parent / "fixtures"
CASES = Path(__file__).parents[1] / "fixtures" / "cases"
ORIGINALS = {
    "rmsprop": CASES / "rmsprop_decay" / "train.py",
    "batch_norm": CASES / "slim_batch_norm" / "train.py",
    "uneven": CASES / "uneven_steps" / "train.py",
    "momentum": CASES / "async_momentum" / "train.py",
}


@dataclass(frozen=True)
class Mutation:
    pair: str
    right: str
    wrong: str
    step: int
    says: str = ""

    def __str__(self):
        return f"{self.pair}: {self.right} -> {self.wrong}"


MUTATIONS = [
    Mutation("regression", '"MEAN"', '"SUM"', 1, "2.0 times the original's: a sum where the original averaged"),
    Mutation("regression", "0.1 * gradient", "0.1001 * gradient", 1, "1.001 times the original's"),
    Mutation("regression", "0.1 * gradient", "0.1 * gradient + 1e-4 * variable", 1, "proportional to the weights"),
    Mutation("regression", "assign_sub", "assign_add", 1, "sign"),
    Mutation("regression", "0.1 * gradient", "float('nan') * gradient", 1, "not finite"),
    Mutation("regression", "0.1 * gradient", "0.0 * gradient", 1),
    Mutation("regression", "zip([slope, offset]", "zip([slope]", 1, "does not train it"),
    Mutation("regression", "range(4)", "range(3)", 4, "stops after 3 updates"),
    Mutation("regression", "range(4)", "range(5)", 5, "goes on after 4 updates"),
    Mutation("regression", "range(4)", "range(10**9)", 5, "goes on after 4 updates"),
    Mutation("regression", "(strategy.cluster_resolver.task_id)", "(0)", 1),
    Mutation("regression", "(strategy.cluster", "(1 - strategy.cluster", 1, "the data of the original's worker"),
    Mutation("regression", "randn(5, 3)", "randn(5, 3)[::-1]", 1, "input x"),
    Mutation("regression", "randn(5, 3)", "randn(6, 3)", 1, "a batch has 6 examples"),
    Mutation("regression", "tf.Variable(0.0)", "tf.Variable(0.01)", 0, "starts with other values"),
    Mutation("rmsprop", "tf.ones_like", "tf.zeros_like", 1, "starts at 1"),
    Mutation("rmsprop", "epsilon=1e-10", "epsilon=1e-3", 1),
    Mutation("rmsprop", "decay=0.9", "decay=0.99", 1),
    Mutation("rmsprop", "momentum=0.5", "momentum=0.49", 2, "another momentum"),
    Mutation("rmsprop", "rate, 4, 0.5", "rate, 5, 0.5", 5, "counts 2.0 times as much"),
    Mutation("rmsprop", "staircase=True", "staircase=False", 2),
    Mutation("rmsprop", "norm(grads, 2.0)", "norm(average_across_workers(grads), 2.0)", 1),
    Mutation("rmsprop", "opt.step < 12", "opt.step < 11", 12, "number of steps"),
    Mutation("rmsprop", "default=6", "default=7", 0, "no weight of shape"),
    Mutation("rmsprop", "* 0.5)", "* 0.499)", 0, "starts with other values"),
    Mutation("classifier", "stddev=0.3", "stddev=0.33", 0, "standard deviation"),
    Mutation("classifier", "GlorotUniform()", "Zeros()", 0, "standard deviation"),
    Mutation("classifier", "y, 0.25)", "y, 0.3)", 1, "dropout"),
    Mutation("classifier", "argmax(1), 0.0)", "argmax(1), 0.25)", 3, "training mode of dropout"),
    Mutation("classifier", "evaluate(held_out[:20])", "evaluate(held_out[20:])", 20, "result"),
    Mutation("classifier", " + 0.01 * tf.nn.l2_loss(last)", "", 1),
    Mutation("classifier", "epsilon=1e-8", "epsilon=1e-7", 1),
    Mutation("classifier", "[1, 500]", "[2, 500]", 3, "another schedule"),
    Mutation("classifier", "0.9 * average + 0.1 * last", "average", 1, "ExponentialMovingAverage"),
    Mutation("classifier", "0.9 * average + 0.1 * last", "0.8 * average + 0.2 * last", 1, "decay"),
    Mutation("pipeline", "stddev=0.1", "stddev=0.2", 1),
    Mutation("pipeline", ".shuffle(12)", "", 1),
    Mutation("pipeline", "training=True", "training=False", 1),
    Mutation("pipeline", "/ 4", "/ 2", 1, "a sum where the original averaged"),
    Mutation("batch_norm", "DECAY = 0.999", "DECAY = 0.99", 1, "moving_"),
    Mutation("batch_norm", "in range(2):", "in range(1):", 1, "moving_"),
    Mutation("uneven", "total / workers", "total / 3", 6, "times the original's"),
    Mutation("uneven", "5 + 3 * strategy", "5 + 2 * strategy", 8),
    Mutation("uneven", "5 + 3 * strategy", "6 + 3 * strategy", 6),
    Mutation("uneven", '"float32") + i', '"float32") + i % 7', 8),
    Mutation("uneven", "tf.square(mean - x)", "tf.abs(mean - x)", 1),
    Mutation("batch_norm", "288 / 287", "2", 1, "moving_variance"),
    Mutation("batch_norm", "in range(2):", "in [0, 0]:", 1, "moving_"),
    Mutation("batch_norm", "None, 1e-3", "None, 1e-2", 1),
    Mutation("batch_norm", " + tf.nn.l2_loss(matrix)", "", 1, "regularizer"),
    Mutation("batch_norm", "momentum=0.9", "momentum=0.9, nesterov=True", 1, "1.9 times"),
    Mutation("batch_norm", "6, 6, 1) + index", "6, 6, 1)", 1),
    Mutation("pipeline", "momentum=0.9", "momentum=0.8", 2, "another momentum"),
    Mutation("pipeline", "Dropout(0.2)", "Dropout(0.8)", 1, "dropout"),
    Mutation("momentum", "step < 5", "step < 6", 6),
    Mutation("momentum", "rate * velocity.assign(0.9 * velocity + g)", "velocity.assign(0.9 * velocity + rate * g)", 6),
    Mutation("momentum", "step < FLAGS.steps", "step <= FLAGS.steps", 16, "goes on after 15"),
    Mutation("momentum", "[tf.Variable(0.0), tf.Variable(0.0)]", "[tf.Variable(0.0), tf.Variable(0.1)]", 1),
    Mutation("momentum", "RandomState(task_index)", "RandomState(task_index + 1)", 1, "input"),
    Mutation("asynchronous", "RandomState(index)", "RandomState(0)", 2, "input x"),
    Mutation("asynchronous", "5 - 2 * index", "5 - 3 * index", 6, "number of steps"),
    Mutation("asynchronous", "5 - 2 * index", "5 - index", 9, "goes on after 3"),
    Mutation("asynchronous", "5 - 2 * index", "4 - 2 * index + index", 8, "stops after 4"),
    Mutation("asynchronous", "map(work, range(2))", "map(work, range(1))", 2, "number of steps"),
    Mutation("asynchronous", "beta_1=0.8", "beta_1=0.9", 2),
    Mutation("asynchronous", "epsilon=1e-8", "epsilon=1e-5", 1),
    Mutation("asynchronous", "Adam(0.01,", "Adam(0.005,", 1, "0.5 times"),
    Mutation("asynchronous", "epsilon=1e-8", "epsilon=1e-8, weight_decay=0.01", 1),
    Mutation("asynchronous", "Dropout(0.3)", "Dropout(0.7)", 1, "dropout"),
    Mutation("asynchronous", "training=False", "training=True", 3, "training mode of dropout"),
    Mutation("asynchronous", "training=True", "training=False", 1, "dropout"),
    Mutation("asynchronous", "layers.Dense(1)", "layers.Dense(1, trainable=False)", 1, "does not train it"),
    Mutation("asynchronous", '24, "tanh"', '24, "tanh", kernel_initializer="he_uniform"', 0, "standard deviation"),
    Mutation("joined", "tf.add_n(each) / 2", "tf.add_n(each)", 1),
    Mutation("joined", "tf.add_n(each) / 2", "each[0]", 1),
    Mutation("joined", "value=0.5", "value=0.1", 1, "starts at 0.5"),
    Mutation("joined", "epsilon=0.0", "epsilon=1e-3", 1),
    Mutation("joined", "-1.5, 1.5", "-3.0, 3.0", 1),
    Mutation("joined", "RandomState(index)", "RandomState(0)", 1, "the data of the original's worker 0"),
    Mutation("joined", "in range(4)", "in range(3)", 4, "stops after 3"),
    Mutation("joined", "in range(4)", "in range(5)", 5, "goes on after 4"),
    Mutation("joined", "normal([9, 3])", "normal([9, 3], stddev=0.1)", 0, "standard deviation"),
    Mutation("joined", "return loss,", "return 3 * loss,", 1, "result"),
    Mutation("joined", "return loss,", "scale.assign_sub(1e-6 * scale)\n    return loss,", 1, "is asynchronous"),
    Mutation("backup", "if seen != updates", "if False", 2),
    Mutation("backup", "len(arrived) == 2", "len(arrived) == 1", 1),
    Mutation("backup", "np.mean(", "np.sum(", 1, "a sum where the original averaged"),
    Mutation("backup", "RandomState(index)", "RandomState(index % 2)", 2, "input x"),
    Mutation("backup", "in range(4)", "in range(3)", 4, "stops after"),
    Mutation("backup", "0.1 * np", "0.1 / (1 + updates // 3) * np", 4, "another schedule"),
    Mutation("convolution", "nesterov=True", "nesterov=False", 1),
    Mutation("convolution", "momentum=0.9", "momentum=0.89", 1),
    Mutation("convolution", "MaxPooling2D", "AveragePooling2D", 1),
    Mutation("convolution", '20, "relu"', '20, "leaky_relu"', 1),
    Mutation("convolution", "tf.nn.compute_average_loss", "tf.reduce_mean", 1, "a sum where the original averaged"),
    Mutation("convolution", "Dense(4)", 'Dense(4, bias_initializer="ones")', 0, "starts with other values"),
    Mutation("convolution", "rand(16, 8, 8, 1)", "rand(16, 8, 8, 1).swapaxes(1, 2)", 1, "input x"),
    Mutation("convolution", "nesterov=True", "nesterov=True, clipnorm=0.1", 1),
    Mutation("convolution", "range(6)", "range(5)", 6, "stops after 5"),
    Mutation("fine_tuning", "use_bias=False", "use_bias=True", 1, "a bias or a scale that the original lacks"),
    Mutation("fine_tuning", "*model.weights[2:]", "*model.weights[1:]", 1, "keeps frozen"),
    Mutation("fine_tuning", "RandomUniform(0.5, 1.5)", "Ones()", 0, "gain"),
    Mutation("fine_tuning", '8, "tanh"', '8, "tanh", True, "glorot_normal"', 0, "another kind of distribution"),
    Mutation("fine_tuning", "np.inf", "1e30", 0, "lowest"),
    Mutation("line", "GlorotUniform", "HeUniform", 0, "the same random draw"),
    Mutation("line", "1.0, 0.5", "1.0, 1.0", 0, "gain"),
    Mutation("line", "stddev=0.1", "stddev=0.11", 0, "offset"),
    Mutation("line", "truncated_normal", "normal", 0, "offset"),
    Mutation("line", 'print("done")', "print(float(gain[0])); gain.assign(gain + 1e-3)", 4, "after the last update"),
    Mutation("rmsprop", "    if chief:", "    opt.slots[1][0].assign_add(tf.ones([6]))\n    if chief:", 12, "hidden/b"),
    Mutation("joined", "print(losses)", "print(losses)\nscale.assign(2 * scale)", 4, "after the last update"),
    Mutation("joined", "apply(given)\n", "apply(given)\n    if _ == 3: scale.assign(2 * scale)\n", 4, "scale"),
    Mutation("rmsprop", "tf.reduce_sum(v)", "tf.reduce_mean(v)", 12, "result Sum"),
    Mutation(
        "twins", "layers.Dropout(0.2)", "layers.Lambda(lambda h: keras.random.dropout(h, 0.2, seed=1))", 2, "seed"
    ),
    Mutation("twins", '"glorot_uniform"', "keras.initializers.GlorotUniform()", 0, "starts as a copy"),
    Mutation("twins", ".shuffle(24)", ".shuffle(24).cache()", 0, "every epoch the same order"),
    Mutation("twins", ".shuffle(24)", ".shuffle(24, reshuffle_each_iteration=False)", 0, "order of the data"),
    Mutation("twins", "% error)", "% loss)", 6, "the conversion prints"),
    Mutation("twins", "- held_out.sum(1)", "- held_out.mean(1)", 6, "the conversion prints"),
    Mutation("twins", "SGD(0.02)", "SGD(0.02, weight_decay=3e-5)", 1, "updates in a row"),
    Mutation("classifier", "value = train(", "tf.random.set_seed(7); value = train(", 2, "seed"),
    # Each of these is small, has no direction and comes at one step only, as a tipped tie does.
    Mutation("convolution", "model(x))", "model(x * tf.where(number == 3, 1.003, 1.0)))", 4),
    Mutation("convolution", "model(x))", "model(x) + tf.where(number == 5, [0.002, 0.0, 0.0, 0.0], 0.0))", 6),
    Mutation("convolution", "model(x))", "model(x + tf.where(number == 0, 1e-3, 0.0)))", 1),
]


def verify_pair(launcher, folder, pair, right="", wrong="", steps=20, in_original=("", "")):
    """Verifies a copy of a pair, after one replacement in the conversion and one in the original."""
    shutil.copytree(FIXTURES / pair, folder, dirs_exist_ok=True)
    legacy = folder / "legacy.py"
    legacy.write_text(ORIGINALS.get(pair, FIXTURES / pair / "legacy.py").read_text().replace(*in_original))
    if right:
        [path] = [
            path
            for path in folder.glob("*.py")
            if path.name not in ("legacy.py", "fit.py") and right in path.read_text()
        ]
        path.write_text(path.read_text().replace(right, wrong))
    return verify(
        launcher, Job(legacy, workers=1 if pair == "momentum" else None), folder / "native.py", steps, cwd=folder
    )
