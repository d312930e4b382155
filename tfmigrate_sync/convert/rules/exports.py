"""A SavedModel is still written. Its signatures now name the model's parameters, and pick from its outputs."""

import ast

from tfmigrate_sync.convert import feeds
from tfmigrate_sync.convert.arguments import adapt, arguments, signature, to_support
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.fetches import exporter
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Part, joined

STAGE = Stage.LOOPS  # before the session that these take counts as plumbing

_OF_THE_GRAPH = "assets_collection legacy_init_op clear_devices main_op strip_default_attrs saver"


def apply(conversion: Conversion) -> None:
    for call in conversion.calls():
        name = exporter(conversion, call)
        given = arguments(conversion, call) if name else {}
        if name in ("SavedModelBuilder", "Builder"):
            to_support(conversion, call, "exports.Builder")
        elif name == "build_tensor_info":
            parameter = feeds.name_of(conversion, conversion.values(given["tensor"]))
            conversion.replace(call, f'"{parameter}"' if parameter else given["tensor"])
        elif name == "build_signature_def":
            to_support(conversion, call, "exports.Signature", ignored=["method_name"])
        elif name == "predict_signature_def" and _name_inputs(conversion, given["inputs"]):
            to_support(conversion, call, "exports.Signature")
        elif name == "simple_save" and _name_inputs(conversion, given["inputs"]):
            to_support(conversion, call, "exports.simple_save", ignored=["session", "legacy_init_op"])
        elif conversion.values.is_method(call, "_SavedModelBuilder", "add_meta_graph_and_variables"):
            old = signature(f"sess tags signature_def_map {_OF_THE_GRAPH}")
            adapt(conversion, call, ["signature_def_map"], old, ignored=["sess", "tags", *_OF_THE_GRAPH.split()])
            conversion.replace(call.func, vars(call.func)["value"], ".add_signatures")
            conversion.note(call, "this is now a SavedModel of TensorFlow 2, with the tag `serve`")


def _name_inputs(conversion: Conversion, inputs: ast.expr) -> bool:
    display = conversion.code.resolved(inputs)
    if not isinstance(display, ast.Dict):
        return False
    names = [feeds.name_of(conversion, conversion.values(each)) for each in display.values]
    if all(names):
        pairs: list[list[Part]] = [[key, f': "{name}"'] for key, name in zip(display.keys, names, strict=True) if key]
        conversion.replace(display, "{", *joined(pairs), "}")
    return all(names)
