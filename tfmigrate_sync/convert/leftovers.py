"""Finds what the rules have passed over. It may be on a line that verifying never reaches."""

import ast

from tfmigrate_sync.convert.chains import from_model
from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.def_use import DefUse
from tfmigrate_sync.source.program import Module


def looks_like_run(conversion: Conversion, node: ast.AST) -> bool:
    """Whether this is a session's call by its spelling."""
    if not isinstance(node, ast.Call) or method_name(node) not in ("run", "eval", "partial_run"):
        return False
    takes_feed = any(keyword.arg in ("feed_dict", "session") for keyword in node.keywords)
    is_alike = takes_feed or method_name(node) == "eval" or "sess" in ast.unparse(receiver(node)).lower()
    return is_alike and not conversion.code.dotted(receiver(node))


def leave_session_calls(conversion: Conversion) -> None:
    """Those on something that never had a value while recording."""
    for call in conversion.calls():
        if (
            looks_like_run(conversion, call)
            and not conversion.is_replaced(call)
            and not conversion.values(receiver(call))
        ):
            conversion.leave(call, "this never ran, and the source does not say what it fetches")


def leave_unswitched_updates(conversion: Conversion) -> None:
    """Such an update would run in every step, evaluation included."""
    for call in conversion.calls():
        is_update = conversion.values.is_method(call, "Optimizer", "minimize", "apply_gradients")
        if is_update and call in conversion.model.traced and not from_model(conversion, call):
            conversion.leave(call, "no plain call leads to this update, so a step cannot switch it on or off")


def leave_unbound_names(conversion: Conversion, module: Module, text: str) -> None:
    code = conversion.code
    unbound = _unbound_names(text)
    for name in unbound and unbound - _unbound_names(module.text):
        uses = [node for node in conversion.shown() if isinstance(node, ast.Name) and node.id == name]
        place = next((use for use in uses if code.module(use) is module), code.documents[module].tree)
        conversion.leave(place, f"`{name}` is gone from native code, but this line uses it")


def _unbound_names(text: str) -> set[str]:
    tree = ast.parse(text)
    declared = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
    return DefUse(tree).unbound - declared
