"""Variables are made once, by `weights`, however often the code that declares them runs."""

import ast

from tfmigrate_sync.convert.arguments import arguments, operand, to_support
from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect
from tfmigrate_sync.convert.values import bind
from tfmigrate_sync.record.facts import Function, Plain

STAGE = Stage.CALLS

_FUNCTIONS = {
    "variable_scope": "weights.scope",
    "get_variable_scope": "weights.current_scope",
    "trainable_variables": "weights.trainable_variables",
    "contrib.slim.get_trainable_variables": "weights.trainable_variables",
    **dict.fromkeys(("global_variables", "all_variables"), "weights.all_variables"),
    **{f"train.{verb}_global_step": "weights.global_step" for verb in ("get", "create", "get_or_create")},
    **{f"contrib.{home}.get_variables": "weights.all_variables" for home in ("slim", "framework")},
    "add_to_collection": "tracing.collect",
    "get_collection": "tracing.collected",
}
_KEYS = {"GLOBAL_VARIABLES": "variables", "VARIABLES": "variables"}
_KEYS |= {
    key: key.lower() for key in ("TRAINABLE_VARIABLES", "REGULARIZATION_LOSSES", "LOSSES", "SUMMARIES", "WEIGHTS")
}
_USUAL_COLLECTIONS = {"GraphKeys.GLOBAL_VARIABLES", "GraphKeys.VARIABLES", "GraphKeys.GLOBAL_STEP"}


def apply(conversion: Conversion) -> None:
    code, values = conversion.code, conversion.values
    redirect(conversion, _FUNCTIONS, ignored=("values", "graph", "use_resource"))
    for node in conversion.shown():
        api = code.api(node)
        if isinstance(node, ast.Call):
            if api in ("Variable", "get_variable"):
                _declaration(conversion, node, api)
            elif _is_shared_sum(conversion, node):
                _add_from_each_worker(conversion, node)
            elif api in ("assign", "assign_add", "assign_sub"):
                given = arguments(conversion, node)
                conversion.replace(node, *operand(given["ref"]), f".{api}(", given["value"], ")")
            elif method_name(node) == "initialized_value" and values.is_variable(receiver(node)):
                conversion.replace(node.func, *operand(receiver(node)), ".read_value")
        elif api == "AUTO_REUSE":
            conversion.replace(node, "True")
        elif api.startswith("GraphKeys.") and (key := _KEYS.get(api.removeprefix("GraphKeys."))):
            conversion.replace(node, f'"{key}"')
        else:
            _name_of_operation(conversion, node)


def _is_shared_sum(conversion: Conversion, call: ast.Call) -> bool:
    api = conversion.code.api(call)
    name = api or (method_name(call) and conversion.values.is_variable(receiver(call)) and method_name(call))
    is_in_step = call in conversion.model.traced and call not in conversion.left
    is_shared = conversion.facts.workers > 1 and conversion.target.is_lock_step
    return name in ("assign_add", "assign_sub") and is_in_step and is_shared


def _add_from_each_worker(conversion: Conversion, call: ast.Call) -> None:
    api = conversion.code.api(call)
    given = arguments(conversion, call) if api else {"ref": receiver(call), **bind(call, ["delta"])}
    amount = given.get("value") or given["delta"]
    signed = ["-", *operand(amount)] if (api or method_name(call)) == "assign_sub" else [amount]
    conversion.replace(call, needs("updates.add"), "(", given["ref"], ", ", *signed, ")")


def _name_of_operation(conversion: Conversion, node: ast.AST) -> None:
    match node:
        case ast.Attribute(ast.Attribute(owner, "op"), "name") if conversion.values.is_variable(owner):
            conversion.replace(node, needs("weights.name_of"), "(", owner, ")")


def _declaration(conversion: Conversion, call: ast.Call, api: str) -> None:
    given = arguments(conversion, call)
    keys = [conversion.code.api(each) for each in getattr(given.get("collections"), "elts", [])]
    ignored = ["use_resource", *["collections"] * bool(keys and set(keys) <= _USUAL_COLLECTIONS)]
    initial = given.get("initial_value" if api == "Variable" else "initializer")
    kinds = conversion.values(initial)
    is_value = bool(kinds) and not any(map(_is_callable, kinds))
    if initial and is_value and call in conversion.model.traced and not isinstance(initial, ast.Name | ast.Constant):
        conversion.replace(initial, "lambda: ", initial)
        conversion.deferred.update(ast.walk(initial))
        renamed = {"initializer": "initial_value"}
    else:
        renamed = {}
    to_support(conversion, call, "weights.variable" if api == "Variable" else "weights.get", renamed, ignored)
    if conversion.values.ran_on_some_workers(call):
        conversion.add(call, "local=True")


def _is_callable(value: object) -> bool:
    is_known = isinstance(value, Plain) and {"function", "type", "partial", "Initializer", "NoneType"} & set(
        value.classes
    )
    return bool(is_known) or isinstance(value, Function)
