"""tf.losses, regularizers and tf.metrics become functions that weigh and collect as they did."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_LOSSES = """absolute_difference hinge_loss huber_loss log_loss mean_squared_error sigmoid_cross_entropy
    softmax_cross_entropy sparse_softmax_cross_entropy"""
_REGULARIZERS = "apply_regularization l1_regularizer l2_regularizer"
_TABLE = {
    **same_names("losses.", "losses", _LOSSES),
    **same_names("contrib.layers.", "losses", _REGULARIZERS),
    **same_names("contrib.slim.", "losses", _REGULARIZERS),
    **same_names("metrics.", "metrics", "accuracy mean mean_squared_error"),
    "losses.compute_weighted_loss": "losses.weighted",
    "losses.get_regularization_loss": "losses.regularization_loss",
    "losses.get_regularization_losses": "losses.regularization_losses",
    "losses.get_total_loss": "losses.total",
}


def apply(conversion: Conversion) -> None:
    redirect(conversion, _TABLE)
