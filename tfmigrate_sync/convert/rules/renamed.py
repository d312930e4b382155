"""Every other name of TensorFlow takes its TensorFlow 2 name, argument names and, where they differ, old defaults."""

import ast

from tfmigrate_sync.convert.arguments import adapt, arguments, old_signature, operand, to_support, written
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.members import leave_missing_members
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names
from tfmigrate_sync.record.facts import Successor

STAGE = Stage.NAMES

# An old parameter -> what it may be called now. The first that the new signature has is taken.
_SYNONYMS = {
    **dict.fromkeys(("reduction_indices", "dim", "dimension", "squeeze_dims"), ("axis",)),
    "keep_dims": ("keepdims",),
    "fn1": ("true_fn",),
    "fn2": ("false_fn",),
    "filter": ("filters",),
    "value": ("input",),
    "targets": ("labels",),
    "input_tensor": ("input",),
    "alpha": ("negative_slope",),
    "output_dtype": ("dtype",),
    "bytes": ("input_bytes",),
    **dict.fromkeys(("ref", "tensor", "string_tensor"), ("input",)),
    **dict.fromkeys(("rate", "dilation_rate"), ("dilations",)),
    "ksizes": ("sizes",),
    "box_ind": ("box_indices",),
    "preferred_dtype": ("dtype_hint",),
    "thresh": ("threshold",),
    "seq_dim": ("seq_axis",),
    "batch_dim": ("batch_axis",),
    "concat_dim": ("axis",),
    "reduction_axes": ("axis",),
    "t": ("x",),
    "msg": ("message",),
    "filepattern": ("ckpt_dir_or_file",),
    **dict.fromkeys(("dirname", "filename"), ("path", "pattern")),
    **dict.fromkeys(("oldpath", "oldname"), ("src",)),
    **dict.fromkeys(("newpath", "newname"), ("dst",)),
}
_CASTS = {f"to_{old}": new for old, new in (("float", "float32"), ("double", "float64"))}
_CASTS |= {f"to_{kind}": kind for kind in ("int32", "int64")}
_SUPPORTED = {
    **same_names("nn.", "ops", "relu_layer xw_plus_b"),
    **same_names("", "ops", "batch_gather sparse_to_dense"),
    **dict.fromkeys(("image.resize", "image.resize_images", "image.resize_bilinear"), "ops.resize"),
    **dict.fromkeys(("io.tf_record_iterator", "python_io.tf_record_iterator"), "ops.records_in"),
    **same_names("contrib.learn.preprocessing.", "vocabulary", "VocabularyProcessor"),
    "contrib.lookup.index_table_from_tensor": "ops.index_table",
    "contrib.training.HParams": "hyperparameters.HParams",
    "image.resize_nearest_neighbor": "ops.resize_nearest",
    **dict.fromkeys(("estimator.ModeKeys", "contrib.learn.ModeKeys"), "modes.ModeKeys"),
    **same_names("feature_column.", "columns", "input_layer linear_model"),
    **{f"image.resize_{kind}": f"ops.resize_{kind}" for kind in ("area", "bicubic")},
    **same_names("nn.", "ops", "ctc_beam_search_decoder ctc_loss"),
    **same_names("distributions.", "distributions", "Bernoulli Categorical Normal kl_divergence"),
    **dict.fromkeys(("sparse_merge", "sparse.merge"), "ops.sparse_merge"),
    "contrib.lookup.index_table_from_file": "ops.index_table_from_file",
    "contrib.lookup.index_to_string_table_from_file": "ops.word_table_from_file",
    "contrib.lookup.index_to_string_table_from_tensor": "ops.word_table",
    "Print": "ops.printed",
    "SparseTensorValue": "numbered.SparseValue",
    "string_split": "ops.split_strings",
}
# TensorFlow 2 has these names, for something else.
_FALSE_FRIENDS = ("summary.", "metrics.", "losses.", "image.extract_glimpse")
_CONSTANTS = {f"train.Optimizer.GATE_{kind}": str(number) for number, kind in enumerate(("NONE", "OP", "GRAPH"))}
_PROJECTOR = "contrib.tensorboard.plugins.projector"
_LOGGING = {"logging.warn": "warning", "logging.set_verbosity": "setLevel"}


def apply(conversion: Conversion) -> None:
    code = conversion.code
    leave_missing_members(conversion)
    redirect(conversion, _SUPPORTED, {"delimiter": "sep", "vocabulary_list": "mapping"})
    covered = {node for left in conversion.left for node in ast.walk(left) if node is getattr(left, "func", None)}
    for node in conversion.shown():
        if node in covered:
            covered.update(ast.walk(node))
        elif isinstance(node, ast.Name | ast.Attribute) and code.api(node) and not conversion.is_replaced(node):
            if not _is_member_of_converted(conversion, node) and not _is_alias_for_prefix(conversion, node):
                _rename(conversion, node)
            covered.update(ast.walk(node))


def _is_member_of_converted(conversion: Conversion, node: ast.expr) -> bool:
    """As `rate` is in `tf.flags.FLAGS.rate`."""
    return any(map(conversion.is_replaced, ast.walk(node)))


def _is_alias_for_prefix(conversion: Conversion, node: ast.expr) -> bool:
    """`slim = tf.contrib.slim` goes, since every use of it is written out."""
    code, parent = conversion.code, conversion.code.parents[node]
    if not isinstance(parent, ast.Assign) or not isinstance(parent.targets[0], ast.Name):
        return False
    is_module = conversion.values.is_a(node, "module")
    uses = code.uses(parent.targets[0])
    if is_module or (uses and all(code.call_of(use) and code.api(use) for use in uses)):
        conversion.remove(parent)
        return True
    return False


def _rename(conversion: Conversion, node: ast.expr) -> None:
    api, call = conversion.code.api(node), conversion.code.call_of(node)
    successor = conversion.facts.successors.get(api)
    if api.startswith("logging."):
        name = _LOGGING.get(api, api.removeprefix("logging."))
        conversion.replace(node, f"{needs('tf.get_logger')}().{name}" if call else needs(f"logging.{name}"))
    elif api.startswith(_PROJECTOR):
        if call and call.args and conversion.values.is_a(call.args[0], "FileWriter"):
            conversion.replace(call.args[0], *operand(call.args[0]), ".get_logdir()")
        conversion.replace(node, needs(api.replace(_PROJECTOR, "projector")))
    elif api in _CONSTANTS:
        conversion.replace(node, _CONSTANTS[api])
    elif call and _special_call(conversion, call, api):
        pass
    elif not successor or not successor.name or api.startswith(_FALSE_FRIENDS):
        conversion.leave(node, f"tf.{conversion.code.spelled(node)} has no native form here")
    elif not call or _fit_arguments(conversion, call, successor):
        conversion.replace(node, needs(f"tf.{successor.name}"))


def _special_call(conversion: Conversion, call: ast.Call, api: str) -> bool:
    given = arguments(conversion, call)
    if api in _CASTS:
        conversion.replace(call, *written(needs("tf.cast"), given["x"], needs(f"tf.{_CASTS[api]}")))
    elif api == "where" and "x" in given:
        to_support(conversion, call, "ops.where")
    elif api == "div":
        conversion.replace(call, *written(needs("ops.divide"), given["x"], given["y"]))
    elif api in ("name_scope", "op_scope"):
        conversion.replace(call, needs("tf.name_scope"), "(", given["name"], *_or(given.get("default_name")), ")")
    else:
        return False
    return True


def _or(default: ast.expr | None) -> list[str | ast.expr]:
    return [" or ", default] if default else []


def _fit_arguments(conversion: Conversion, call: ast.Call, successor: Successor) -> bool:
    api, old = conversion.code.api(call), old_signature(conversion, call)
    given, new = arguments(conversion, call), dict(successor.new)
    is_spelled_anew = any(keyword.arg and keyword.arg not in given for keyword in call.keywords)
    if tuple(old) == successor.new and not is_spelled_anew:
        return True
    renamed = {name: to for name in given if name not in new for to in _SYNONYMS.get(name, ()) if to in new}
    if api == "nn.dropout" and "keep_prob" in given:
        renamed["keep_prob"] = "rate"
        conversion.replace(given["keep_prob"], "1 - ", *operand(given["keep_prob"]))
    if api == "nn.softmax_cross_entropy_with_logits" and _is_learned(conversion, given["labels"]):
        conversion.replace(given["labels"], needs("tf.stop_gradient"), "(", given["labels"], ")")
    # An initializer is now told its type when it is called.
    ignored = (
        ["dtype", "verify_shape"] * ("initializer" in api)
        + ["partition_strategy"] * api.startswith("nn.")
        + ["colocate_gradients_with_ops"]
    )
    if not adapt(conversion, call, list(new), old, renamed, ignored):
        return False
    for name, default in old:
        is_changed = name in new and default not in (None, "None") and new[name] not in (default, None, "None")
        if is_changed and name not in given:
            conversion.add(call, f"{name}={default}")
    return True


def _is_learned(conversion: Conversion, labels: ast.expr) -> bool:
    """The old function sent no gradient into its labels. That only shows if they are more than an input."""
    return any(
        tensor.is_live and not tensor.is_input and tensor.dtype.startswith("f")
        for tensor in conversion.values.tensors(labels)
    )
