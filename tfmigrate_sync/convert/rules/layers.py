"""The layers of tf.layers, slim and contrib.layers become functions with the same defaults and variable names."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_SLIM = "arg_scope add_arg_scope avg_pool2d batch_norm conv2d dropout flatten fully_connected max_pool2d repeat"
_TUTORIAL = "IMAGE_PIXELS IMAGE_SIZE NUM_CLASSES evaluation inference loss"
_TABLE = {
    **same_names(
        "layers.", "layers", "average_pooling2d batch_normalization conv2d dense dropout flatten max_pooling2d"
    ),
    **same_names("contrib.slim.", "slim", _SLIM),
    **same_names("contrib.slim.layers.", "slim", _SLIM),
    **same_names("contrib.layers.", "slim", _SLIM),
    **same_names("contrib.framework.", "slim", "arg_scope add_arg_scope"),
    **same_names("examples.tutorials.mnist.mnist.", "tutorial", _TUTORIAL),
    "contrib.layers.convolution2d": "slim.conv2d",
    "contrib.slim.convolution2d": "slim.conv2d",
}


def apply(conversion: Conversion) -> None:
    redirect(conversion, _TABLE)
