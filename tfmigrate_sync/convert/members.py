"""A support class has only the usual members of the one that it stands for. A line that wants another is listed."""

import ast

from tfmigrate_sync.convert import bundle
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.record.facts import Plain

_SUCCESSORS = {
    "ExponentialMovingAverage": "averages.ExponentialMovingAverage",
    "FileWriter": "summaries.Writer",
    "Iterator": "batches.Reader",
    "Layer": "objects.Layer",
    "Optimizer": "optimizers.Optimizer",
    "ReaderBase": "queues._FileReader",
    "Saver": "checkpoints.Saver",
    "VariableScope": "weights.Scope",
}


def leave_missing_members(conversion: Conversion) -> None:
    for node in conversion.shown():
        if isinstance(node, ast.Attribute) and not conversion.plumbing(node) and not conversion.code.api(node):
            owners = {
                name for each in conversion.values(node.value) if isinstance(each, Plain) for name in each.classes
            }
            owners -= (
                {"Layer"} if "RNNCell" in owners or (node.attr in ("add", "layers") and "Model" in owners) else set()
            )
            for owner in sorted(owners & _SUCCESSORS.keys()):
                if node.attr not in bundle.members(_SUCCESSORS[owner]):
                    conversion.leave(node, f"`{node.attr}` of this {owner} has no native form here")
