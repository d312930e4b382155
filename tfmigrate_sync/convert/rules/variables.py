"""Variables are made once, by `weights`, however often the code that declares them runs."""

import ast

from tfmigrate_sync.convert.arguments import arguments, operand, to_support
from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect
from tfmigrate_sync.record.facts import Function, Plain

STAGE = Stage.CALLS

_FUNCTIONS = {
    "variable_scope": "weights.scope",
    "variable_op_scope": "weights.scope",
    "get_variable_scope": "weights.current_scope",
    "trainable_variables": "weights.trainable_variables",
    "contrib.slim.get_trainable_variables": "weights.trainable_variables",
    **dict.fromkeys(("global_variables", "all_variables"), "weights.all_variables"),
    **{f"train.{verb}_global_step": "weights.global_step" for verb in ("get", "create", "get_or_create")},
    **{f"contrib.{home}.get_variables": "weights.all_variables" for home in ("slim", "framework")},
    **dict.fromkeys(("model_variables", "contrib.slim.get_model_variables"), "weights.model_variables"),
    "moving_average_variables": "weights.averaged_variables",
    **dict.fromkeys(("contrib.slim.variable", "contrib.slim.model_variable"), "weights.get"),
    "make_template": "weights.template",
    "add_to_collection": "tracing.collect",
    "get_collection": "tracing.collected",
}
_KEYS = {"GLOBAL_VARIABLES": "variables", "VARIABLES": "variables"}
_SAME_KEYS = "BIASES LOSSES MOVING_AVERAGE_VARIABLES REGULARIZATION_LOSSES SUMMARIES TRAINABLE_VARIABLES WEIGHTS"
_KEYS |= {key: key.lower() for key in _SAME_KEYS.split()}
_USUAL_COLLECTIONS = {"GraphKeys.GLOBAL_VARIABLES", "GraphKeys.VARIABLES", "GraphKeys.GLOBAL_STEP"}


def apply(conversion: Conversion) -> None:
    code, values = conversion.code, conversion.values
    redirect(conversion, _FUNCTIONS, ignored=("values", "graph", "use_resource", "device", "auxiliary_name_scope"))
    for node in conversion.shown():
        api = code.api(node)
        if isinstance(node, ast.Call):
            if api in ("Variable", "get_variable"):
                _declaration(conversion, node, api)
            elif method_name(node) == "initialized_value" and values.is_variable(receiver(node)):
                conversion.replace(node.func, *operand(receiver(node)), ".read_value")
        elif api == "AUTO_REUSE":
            conversion.replace(node, "True")
        elif api.startswith("GraphKeys.") and (key := _KEYS.get(api.removeprefix("GraphKeys."))):
            conversion.replace(node, f'"{key}"')
        else:
            _name_of_operation(conversion, node)


def _name_of_operation(conversion: Conversion, node: ast.AST) -> None:
    match node:
        case ast.Attribute(ast.Attribute(owner, "op"), "device") if conversion.values.is_variable(owner):
            conversion.replace(node, owner, ".device")
        case ast.Attribute(ast.Attribute(owner, "op"), "name") if conversion.values.is_variable(owner):
            conversion.replace(node, needs("weights.name_of"), "(", owner, ")")


def _declaration(conversion: Conversion, call: ast.Call, api: str) -> None:
    given = arguments(conversion, call)
    keys = [conversion.code.api(each) for each in getattr(given.get("collections"), "elts", [])]
    is_unsaved = keys == ["GraphKeys.LOCAL_VARIABLES"]
    ignored = ["use_resource", *["collections"] * bool(keys and (is_unsaved or set(keys) <= _USUAL_COLLECTIONS))]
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
    if is_unsaved:
        conversion.add(call, "saved=False")


def _is_callable(value: object) -> bool:
    is_known = isinstance(value, Plain) and {"function", "type", "partial", "Initializer", "NoneType"} & set(
        value.classes
    )
    return bool(is_known) or isinstance(value, Function)
