"""Keras's layers and models, and those of tf.layers, become objects that find their variables again in each pass."""

import ast

from tfmigrate_sync.convert import bundle, feeds
from tfmigrate_sync.convert.chains import Chain, from_model, is_taken_by, pass_down
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names
from tfmigrate_sync.convert.value_parts import leaves
from tfmigrate_sync.record.facts import Tensor

STAGE = Stage.INPUTS

_SAME = """Activation Add BatchNormalization Concatenate Conv1D Conv2D Conv2DTranspose Dense Dot Dropout Embedding
    Flatten InputLayer Lambda Layer LeakyReLU Multiply ReLU RepeatVector Reshape SeparableConv2D Softmax UpSampling2D"""
_OBJECTS = {name: name for name in _SAME.split()} | {f"Convolution{rank}D": f"Conv{rank}D" for rank in (1, 2)}
_OBJECTS |= {
    f"{extent}{short}{rank}D": f"{extent}{full}2D"
    for extent in ("", "Global")
    for full, other in (("MaxPooling", "MaxPool"), ("AveragePooling", "AvgPool"))
    for short in (full, other)
    for rank in (1, 2)
}
_INITIALIZERS = "glorot_normal he_normal he_uniform lecun_normal orthogonal"
_PHASE = "keras.backend.learning_phase"
_TABLE = {
    **{f"{home}.{old}": f"objects.{new}" for home in ("layers", "keras.layers") for old, new in _OBJECTS.items()},
    **same_names("keras.layers.", "objects", "add concatenate dot multiply"),
    **same_names("keras.layers.", "recurrent_layers", "Bidirectional GRU LSTM SimpleRNN TimeDistributed"),
    **same_names("keras.", "networks", "Input Model Sequential"),
    **same_names("keras.models.", "networks", "Model Sequential"),
    **same_names("keras.initializers.", "initializers", _INITIALIZERS),
    "keras.initializers.glorot_uniform": "initializers.glorot",
    "keras.layers.Input": "networks.Input",
    "keras.backend.set_learning_phase": "objects.set_learning_phase",
}
# Keras 3 has these names too, but its layers and models cannot be made again in each pass.
_KERAS_OWN = ("keras.layers.", "keras.models.", "keras.applications.", "keras.optimizers.")
_COMMON = ("name", "input_shape", "input_dim", "batch_input_shape", "dtype")


def apply(conversion: Conversion) -> None:
    code = conversion.code
    if not any(name.startswith("keras.") or name in _TABLE for name in code.api_names()):
        return
    for call in redirect(conversion, _TABLE):
        options = [each.arg or "" for each in call.keywords]
        if code.api(call).startswith("keras.") and any(name.endswith("regularizer") for name in options):
            conversion.add(call, "collects=False")
        for name in set(options) - _known_options(_TABLE[code.api(call)]) - {""}:
            conversion.leave(call, f"the argument `{name}` of `{ast.unparse(call.func)}` has no TensorFlow 2 form")
    for call in conversion.calls():
        if code.api(call).startswith(_KERAS_OWN) and code.api(call) not in _TABLE:
            conversion.leave(call, f"tf.{code.spelled(call.func)} has no native form here")
    _pass_phase(conversion)
    _pass_inputs(conversion)


def _known_options(target: str) -> set[str]:
    """A layer hands the options that it does not name to the function that computes it."""
    own = bundle.parameters(target)
    if bundle.ANY not in own:
        return set(own)
    functions = ["recurrent_layers._recurrent"] if target.startswith("recurrent") else []
    functions += [f"layers.{name}" for name in ("conv2d", "separable_conv2d", "batch_normalization", "max_pooling2d")]
    return {*own, *_COMMON, *(name for function in functions for name in bundle.parameters(function))}


def _pass_phase(conversion: Conversion) -> None:
    """The learning phase was an input that every layer could see."""
    model = conversion.model
    calls = [call for call in conversion.calls() if conversion.code.api(call) == _PHASE]
    origins = {tensor.origin for call in calls for tensor in conversion.values.tensors(call) if tensor.is_input}
    for call in calls:
        conversion.replace(call, needs("objects.learning_phase"), "()")
    if origins:
        name = conversion.fresh("learning_phase", "phase")
        model.inputs |= dict.fromkeys(origins, name)
        model.parameters[name] = "None"
        line = new(f"{needs('objects.set_learning_phase')}({needs('steps.input_or')}({name}, False, shape=[]))")
        model.document.insert_before(model.statements[0], line)


def _pass_inputs(conversion: Conversion) -> None:
    """A model makes placeholders of its own. Those that the script feeds become parameters."""
    code, model = conversion.code, conversion.model
    keys = [key for fetch in model.fetches for key in feeds.keys_of(conversion, fetch.feed)]
    fed = {key.origin for key in leaves(keys) if isinstance(key, Tensor) and key.is_input and key.origin}
    given: dict[Chain, str] = {}
    for origin in sorted(fed - model.inputs.keys()):
        call = code.at(origin[-1])
        is_models = conversion.values.is_method(call, "Sequential", "add") if call else False
        if call and (is_models or _TABLE.get(code.api(call), "").startswith("networks.")):
            target = getattr(code.parents[call], "targets", [None])[0]
            is_named = isinstance(target, ast.Name) and code.api(call).endswith("Input")
            name = model.inputs[origin] = conversion.fresh(f"{vars(target)['id']}_in" if is_named else "model_input")
            model.parameters[name] = "None"
            given |= {chain: name for chain in from_model(conversion, call) if is_taken_by(conversion, chain, origin)}
    for call, name in pass_down(conversion, given, "None").items():
        assert isinstance(call, ast.Call)
        conversion.add(call, f"tensor={name}")
