"""What distributed scripts wrote for TensorFlow 2.0 to 2.10, and later releases refuse or ignore."""

import ast
import re
from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.check.workers import KERAS

CODE = "TM208"

_OPTIMIZER = re.compile(rf"{KERAS}optimizers\.[A-Z]\w+")
# The name -> what will happen, and the fix.
_CHANGES = {
    "auto_shard": ("`auto_shard` is gone, and setting it raises an AttributeError", "set `auto_shard_policy`"),
    "experimental_run_v2": ("`experimental_run_v2` is gone, so this raises an AttributeError", "call `run`"),
    "lr": ("Keras 3 refuses `lr`, and Keras 2 now ignores it and takes the default rate", "write `learning_rate`"),
    "decay": ("Keras 3 ignores `decay`, and Keras 2 now refuses it", "use `optimizers.legacy`, or a schedule"),
    "callbacks": ("`compile` takes no `callbacks`, and now raises a TypeError", "pass them to `fit` only"),
}


def find(subject: Subject) -> Iterator[Finding]:
    """The evidence is the attribute or the keyword."""
    if subject.style in (None, "legacy"):
        return
    compiles = {entry.node for worker in subject.workers for entry, _ in worker.model_calls("compile")}
    for node in subject.unguarded:
        match node, subject.code.parents.get(node):
            case ast.Attribute(ast.Attribute(attr="experimental_distribute"), "auto_shard" as name, ast.Store()), _:
                pass
            case ast.Attribute(attr="experimental_run_v2" as name), _:
                pass
            case ast.keyword(arg="lr" | "decay" as name), ast.Call(func=function):
                if not _OPTIMIZER.fullmatch(subject.code.dotted(function) or ""):
                    continue
            case ast.keyword(arg="callbacks" as name), call if call in compiles:
                pass
            case _:
                continue
        yield Finding(subject.location(node), CODE, *_CHANGES[name], node)
