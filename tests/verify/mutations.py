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
    Mutation("rmsprop", "momentum=0.5", "momentum=0.49", 2),
    Mutation("rmsprop", "rate, 4, 0.5", "rate, 5, 0.5", 5),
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
]


def verify_pair(launcher, folder, pair, right="", wrong="", steps=20, in_original=("", "")):
    """Verifies a copy of a pair, after one replacement in the conversion and one in the original."""
    shutil.copytree(FIXTURES / pair, folder, dirs_exist_ok=True)
    legacy = folder / "legacy.py"
    legacy.write_text(ORIGINALS.get(pair, FIXTURES / pair / "legacy.py").read_text().replace(*in_original))
    if right:
        [path] = [path for path in folder.glob("*.py") if path != legacy and right in path.read_text()]
        path.write_text(path.read_text().replace(right, wrong))
    return verify(
        launcher, Job(legacy, workers=1 if pair == "momentum" else None), folder / "native.py", steps, cwd=folder
    )
