"""A script that was written for TensorFlow 0.x or 1.x."""

import ast
from collections.abc import Iterator

from tfmigrate_compat.api.names import is_before_1_0
from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject

CODE = "TM101"

# Every graph-mode script uses some of these. TensorFlow 2 has them only under tf.compat.v1.
SIGNS_OF_1_X = {
    *("app", "flags", "get_variable", "global_variables_initializer", "initialize_all_variables", "placeholder"),
    *("InteractiveSession", "Session", "variable_scope", "train.MonitoredTrainingSession", "train.Server"),
    *("train.Supervisor", "train.SyncReplicasOptimizer", "train.replica_device_setter"),
}


def find(subject: Subject) -> Iterator[Finding]:
    code = subject.code
    members = [node for node in subject.unguarded if isinstance(node, ast.Attribute)]
    signs = [node for node in members if (code.dotted(node) or "").removeprefix("tensorflow.") in SIGNS_OF_1_X]
    signs = [node for node in signs if (code.dotted(node) or "").startswith("tensorflow.")]
    if not signs:
        return
    era = "0.x" if is_before_1_0(filter(None, map(code.spelled, members))) else "1.x"
    python = " and Python 2" * code.module(signs[0]).python2
    effect = f"written for TensorFlow {era}{python}: today `tf.{code.spelled(signs[0])}` raises an AttributeError"
    fix = "`tfmigrate run` runs the script as it is, and `tfmigrate convert` rewrites it"
    yield Finding(subject.location(signs[0]), CODE, effect, fix if subject.style else "use tf.compat.v1, or port it")
