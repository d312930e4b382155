"""The SyncReplicasOptimizer of 0.x, which sums the workers' gradients."""

import ast
from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.check.synchronous import is_optimizer

CODE = "TM103"


def find(subject: Subject) -> Iterator[Finding]:
    for node in subject.code.nodes:
        if isinstance(node, ast.Call) and is_optimizer(subject, node) and _has_replica_id(node):
            effect = (
                "with `replica_id` this is the optimizer of 0.x, which sums the gradients and can hang; its successors "
                "refuse that argument and average, so a plain port divides the gradient by `replicas_to_aggregate`"
            )
            fix = "`tfmigrate run` and `convert` keep the sum; by hand, multiply the loss by that number"
            yield Finding(subject.location(node), CODE, effect, fix)


def _has_replica_id(call: ast.Call) -> bool:
    """As the fifth argument it is told from the list of variables in 1.x by the two before it, which are None."""
    unset = [isinstance(each, ast.Constant) and each.value is None for each in call.args[2:5]]
    return any(keyword.arg == "replica_id" for keyword in call.keywords) or unset == [True, True, False]
