"""The layers of tf.layers, slim and contrib.layers become functions with the same defaults and variable names."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_SLIM = """arg_scope add_arg_scope avg_pool2d batch_norm conv2d conv2d_transpose dropout embed_sequence flatten
    fully_connected instance_norm layer_norm linear max_pool2d one_hot_encoding repeat separable_conv2d softmax stack"""
_SLIMS_OTHER_NAMES = {"relu": "fully_connected", "conv1d": "conv2d", "convolution": "conv2d"}
_SLIMS_OTHER_NAMES |= {name.replace("conv", "convolution"): name for name in _SLIM.split() if "conv" in name}
_LAYERS = """average_pooling1d average_pooling2d average_pooling3d batch_normalization conv1d conv2d conv2d_transpose
    conv3d dense dropout flatten max_pooling1d max_pooling2d max_pooling3d separable_conv2d"""
_TUTORIAL = "IMAGE_PIXELS IMAGE_SIZE NUM_CLASSES evaluation inference loss"
_TABLE = {
    **same_names("layers.", "layers", _LAYERS),
    **{
        f"contrib.{home}.{old}": f"slim.{new}"
        for home in ("slim", "slim.layers", "layers")
        for old, new in ({name: name for name in _SLIM.split()} | _SLIMS_OTHER_NAMES).items()
    },
    **same_names("contrib.framework.", "slim", "arg_scope add_arg_scope get_variables_to_restore"),
    **same_names("contrib.slim.", "slim", "get_variables_by_name get_variables_to_restore"),
    **{f"contrib.{home}.utils.convert_collection_to_dict": "slim.end_points" for home in ("slim", "layers")},
    **same_names("examples.tutorials.mnist.mnist.", "tutorial", _TUTORIAL),
}


def apply(conversion: Conversion) -> None:
    redirect(conversion, _TABLE)
