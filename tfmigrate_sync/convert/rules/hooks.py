"""Hooks become callbacks of the loop. The author's own keep their code, under the callback's method names."""

import ast

from tfmigrate_sync.convert.arguments import arguments, to_support, written
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.LOOPS

_STOCK = {
    "train.StopAtStepHook": "loops.StopAtStep",
    "train.CheckpointSaverHook": "loops.Checkpoint",
    "train.SummarySaverHook": "loops.Summaries",
    "train.LoggingTensorHook": "loops.Logging",
    "train.NanTensorHook": "loops.StopOnNan",
    "train.SecondOrStepTimer": "loops.Timer",
}
_WATCHED = dict.fromkeys(("tensors", "loss_tensor", "summary_op"), "select")
# A hook's method -> the callback's, and how many parameters after `self` it loses.
_METHODS = {"after_create_session": ("after_start", 2), "before_run": ("before_step", 1)}
_METHODS |= {"after_run": ("after_step", 1), "end": ("end", 1)}


def apply(conversion: Conversion) -> None:
    for node in conversion.shown():
        api = conversion.code.api(node)
        if isinstance(node, ast.ClassDef):
            _own_hook(conversion, node)
        elif not isinstance(node, ast.Call):
            continue
        elif method_name(node) == "run_step_fn" and node.args:
            _call_directly(conversion, node)
        elif api in _STOCK:
            _stock_hook(conversion, node, _STOCK[api])
        elif api == "train.FinalOpsHook":
            compute = conversion.final_steps.get(node) or [arguments(conversion, node)["final_ops"]]
            conversion.replace(node, *written(needs("loops.FinalValues"), compute))
        elif api == "train.SessionRunArgs":
            given = arguments(conversion, node)
            conversion.replace(node, given.get("fetches", "None"))
            if "feed_dict" in given:
                _feed(conversion, node, given["feed_dict"])


def _stock_hook(conversion: Conversion, call: ast.Call, target: str) -> None:
    scaffold = conversion.code.resolved(arguments(conversion, call).get("scaffold", call))
    is_plain = conversion.code.api(scaffold) == "train.Scaffold" and isinstance(scaffold, ast.Call)
    saver = arguments(conversion, scaffold).get("saver") if is_plain and isinstance(scaffold, ast.Call) else None
    if to_support(conversion, call, target, _WATCHED, ["scaffold"] * is_plain) and saver and "Checkpoint" in target:
        conversion.add(call, "saver=", saver)


def _feed(conversion: Conversion, call: ast.Call, feed: ast.expr) -> None:
    """What a hook fed becomes its `inputs`."""
    method = conversion.code.scope(call)
    if isinstance(method, ast.FunctionDef) and method.name == "before_run":
        line = conversion.statement_like(call, f"{method.args.args[0].arg}.inputs = ", feed)
        conversion.code.document(call).insert_before(conversion.code.statement(call), line)
    else:
        conversion.leave(call, "a callback feeds the model only from its own `before_run`")


def _call_directly(conversion: Conversion, call: ast.Call) -> None:
    """A step function needs no context any more. Its own steps know whether callbacks are told of them."""
    functions = conversion.values.calls.functions(call.args[0]) or conversion.code.definitions(call.args[0])
    if len(functions) == 1 and isinstance(functions[0], ast.FunctionDef):
        conversion.drop(functions[0].args.args[-1])
        conversion.replace(call, call.args[0], "()")


def _own_hook(conversion: Conversion, hook: ast.ClassDef) -> None:
    code = conversion.code
    if not _is_hook(conversion, hook):
        return
    for base in [base for base in hook.bases if code.api(base) == "train.SessionRunHook"]:
        conversion.replace(base, needs("loops.Callback"))
    for method in [node for node in hook.body if isinstance(node, ast.FunctionDef) and node.name in _METHODS]:
        for call in [node for node in ast.walk(method) if method_name(node) == method.name]:
            conversion.leave(call, "a callback's methods have other names and parameters than a hook's")
        name, lost = _METHODS[method.name]
        own, *others = method.args.args
        conversion.restate(method, f"def {name}({', '.join(each.arg for each in [own, *others[lost:]])}):")
        for use in [code.parents[use] for parameter in others for use in code.uses(parameter)]:
            if isinstance(use, ast.Attribute) and use.attr == "results":
                conversion.replace(use, use.value)
            elif isinstance(use, ast.Attribute) and use.attr == "request_stop":
                conversion.replace(use, f"{own.arg}.loop.request_stop")
        for use in [use for each in others[1:lost] for use in code.uses(each) if not conversion.plumbing(use)]:
            conversion.replace(use, f"{own.arg}.loop.coord")


def _is_hook(conversion: Conversion, kind: ast.ClassDef) -> bool:
    names = {ast.unparse(base).rpartition(".")[2] for base in kind.bases} - {kind.name}
    parents = [each for name in names for each in conversion.code.mentions(name) if isinstance(each, ast.ClassDef)]
    is_direct = any(conversion.code.api(base) == "train.SessionRunHook" for base in kind.bases)
    return is_direct or any(_is_hook(conversion, parent) for parent in parents)
