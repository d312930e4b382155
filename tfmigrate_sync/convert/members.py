"""A support class has only the usual members of the one that it stands for. A line that wants another is listed."""

import ast

from tfmigrate_sync.convert import bundle
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.record.facts import Plain

_SUCCESSORS = {
    "ExponentialMovingAverage": "averages.ExponentialMovingAverage",
    "Distribution": "distributions._Distribution distributions.Normal distributions.Categorical",
    "FileWriter": "summaries.Writer",
    "Iterator": "batches.Reader",
    "Layer": "objects.Layer objects.Function networks.Model networks.Sequential",
    "Optimizer": "optimizers.Optimizer",
    "ReaderBase": "queues._FileReader",
    "Saver": "checkpoints.Saver",
    "Supervisor": "loops.Loop loops.SavingLoop loops.SummarizingLoop",
    "VariableScope": "weights.Scope",
}


def leave_missing_members(conversion: Conversion) -> None:
    for node in conversion.shown():
        if isinstance(node, ast.Attribute) and not conversion.plumbing(node) and not conversion.code.api(node):
            if conversion.is_replaced(node):
                continue
            owners = {
                name for each in conversion.values(node.value) if isinstance(each, Plain) for name in each.classes
            }
            for owner in sorted(owners & _SUCCESSORS.keys() - ({"Layer"} if "RNNCell" in owners else set())):
                if not any(node.attr in bundle.members(each) for each in _SUCCESSORS[owner].split()):
                    conversion.leave(node, f"`{node.attr}` of this {owner} has no native form here")
