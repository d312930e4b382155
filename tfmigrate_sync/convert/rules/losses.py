"""tf.losses, regularizers and tf.metrics become functions that weigh and collect as they did."""

from tfmigrate_sync.convert import bundle
from tfmigrate_sync.convert.arguments import adapt, signature
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_LOSSES = """absolute_difference cosine_distance hinge_loss huber_loss log_loss mean_squared_error sigmoid_cross_entropy
    softmax_cross_entropy sparse_softmax_cross_entropy"""
_REGULARIZERS = "apply_regularization l1_l2_regularizer l1_regularizer l2_regularizer"
_METRICS = """accuracy auc false_negatives false_positives mean mean_absolute_error mean_iou mean_squared_error
    precision recall recall_at_k root_mean_squared_error true_negatives true_positives"""
_COLLECTED = {
    "add_loss": "add",
    "get_losses": "added",
    "get_regularization_loss": "regularization_loss",
    "get_regularization_losses": "regularization_losses",
    "get_total_loss": "total",
}
_TABLE = {
    **same_names("losses.", "losses", _LOSSES),
    **same_names("contrib.layers.", "losses", _REGULARIZERS),
    **same_names("contrib.slim.", "losses", _REGULARIZERS),
    **same_names("metrics.", "metrics", _METRICS),
    "losses.Reduction": "losses.Reduction",
    **{
        f"{home}.{old}": f"losses.{new}"
        for home in ("losses", "contrib.losses", "contrib.slim.losses")
        for old, new in _COLLECTED.items()
    },
    "losses.compute_weighted_loss": "losses.weighted",
}
# Slim's take the predictions first.
_OF_SLIM = {
    "absolute_difference": "predictions labels weights scope",
    "log_loss": "predictions labels weights epsilon scope",
    "mean_squared_error": "predictions labels weights scope",
    "sigmoid_cross_entropy": "logits multi_class_labels weights label_smoothing scope",
    "softmax_cross_entropy": "logits onehot_labels weights label_smoothing scope",
    "sparse_softmax_cross_entropy": "logits labels weights scope",
}
_OF_CONTRIB = {
    f"streaming_{name}": f"metrics.{name}" for name in _METRICS.split() if "_at_" not in name and "iou" not in name
} | {"accuracy": "ops.accuracy"}
_LABELS_FIRST = ("labels", "predictions", "weights")


def apply(conversion: Conversion) -> None:
    redirect(conversion, _TABLE, {"dim": "axis"})
    for call in conversion.calls():
        home, _, name = conversion.code.api(call).rpartition(".")
        if home in ("contrib.metrics", "contrib.slim.metrics") and name in _OF_CONTRIB:
            old = signature("values weights" if name == "streaming_mean" else "predictions labels weights")
            if adapt(conversion, call, ["values", "weights"] if name == "streaming_mean" else _LABELS_FIRST, old):
                conversion.replace(call.func, needs(_OF_CONTRIB[name]))
        if home in ("contrib.losses", "contrib.slim.losses") and name in _OF_SLIM:
            new, old = bundle.parameters(f"losses.{name}"), signature(_OF_SLIM[name])
            if adapt(conversion, call, new, old, {"weight": "weights", "targets": "labels"}):
                conversion.replace(call.func, needs(f"losses.{name}"))
