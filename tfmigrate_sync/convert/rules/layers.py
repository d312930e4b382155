"""The layers of tf.layers, slim and contrib.layers become functions with the same defaults and variable names."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_SLIM = """arg_scope add_arg_scope avg_pool2d batch_norm conv2d conv2d_transpose dropout embed_sequence flatten
    fully_connected layer_norm linear max_pool2d one_hot_encoding repeat separable_conv2d softmax stack"""
_SLIMS_OTHER_NAMES = {"relu": "fully_connected", "conv1d": "conv2d", "convolution": "conv2d"}
_SLIMS_OTHER_NAMES |= {name.replace("conv", "convolution"): name for name in _SLIM.split() if "conv" in name}
_LAYERS = """average_pooling1d average_pooling2d average_pooling3d batch_normalization conv1d conv2d conv2d_transpose
    conv3d dense dropout flatten max_pooling1d max_pooling2d max_pooling3d separable_conv2d"""
_SAME_OBJECTS = """Activation Add BatchNormalization Concatenate Conv1D Conv2D Dense Dropout Embedding Flatten Input
    LeakyReLU ReLU Reshape"""
_OBJECTS = {name: name for name in _SAME_OBJECTS.split()}
_OBJECTS |= {
    f"{extent}{short}{rank}D": f"{extent}{full}2D"
    for extent in ("", "Global")
    for full, other in (("MaxPooling", "MaxPool"), ("AveragePooling", "AvgPool"))
    for short in (full, other)
    for rank in (1, 2)
}
_TUTORIAL = "IMAGE_PIXELS IMAGE_SIZE NUM_CLASSES evaluation inference loss"
_TABLE = {
    **same_names("layers.", "layers", _LAYERS),
    **{
        f"contrib.{home}.{old}": f"slim.{new}"
        for home in ("slim", "slim.layers", "layers")
        for old, new in ({name: name for name in _SLIM.split()} | _SLIMS_OTHER_NAMES).items()
    },
    **same_names("contrib.framework.", "slim", "arg_scope add_arg_scope get_variables_to_restore"),
    **same_names("contrib.slim.", "slim", "get_variables_to_restore"),
    **same_names("examples.tutorials.mnist.mnist.", "tutorial", _TUTORIAL),
    **{f"{home}.{old}": f"objects.{new}" for home in ("layers", "keras.layers") for old, new in _OBJECTS.items()},
    **dict.fromkeys(("keras.Sequential", "keras.models.Sequential"), "objects.Sequential"),
    **dict.fromkeys(("keras.Model", "keras.models.Model"), "objects.Model"),
    "keras.Input": "objects.Input",
}
# Keras 3 has these names too, but its layers and models cannot be made again in each pass.
_KERAS_OWN = ("layers.", "keras.layers.", "keras.models.", "keras.Model", "keras.Input", "keras.backend.learning_phase")


def apply(conversion: Conversion) -> None:
    code = conversion.code
    for base in [base for node in conversion.shown() for base in getattr(node, "bases", [])]:
        if code.api(base).startswith(_KERAS_OWN):
            conversion.leave(base, "a class that is derived from a Keras model or layer has no native form here")
    for call in redirect(conversion, _TABLE):
        options = [each.arg or "" for each in call.keywords]
        if code.api(call).startswith("keras.") and any(name.endswith("regularizer") for name in options):
            conversion.add(call, "collects=False")
        if any(name.endswith("constraint") or name == "activity_regularizer" for name in options):
            conversion.leave(call, "constraints and activity regularizers have no native form here")
    for call in conversion.calls():
        if code.api(call).startswith(_KERAS_OWN) and code.api(call) not in _TABLE:
            conversion.leave(call, f"tf.{code.spelled(call.func)} has no native form here")
