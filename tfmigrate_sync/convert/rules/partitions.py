"""Partitioned variables keep their parts, and a lookup finds each id in the part where it was."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names
from tfmigrate_sync.record.facts import Items

STAGE = Stage.CALLS

_PARTITIONERS = {
    "fixed_size_partitioner": "partitions.fixed_size",
    "min_max_variable_partitioner": "partitions.min_size",
    "variable_axis_size_partitioner": "partitions.max_size",
}
_LOOKUPS = same_names("nn.", "partitions", "embedding_lookup")
_SAMPLED_LOSSES = ("nn.nce_loss", "nn.sampled_softmax_loss")


def apply(conversion: Conversion) -> None:
    code, values = conversion.code, conversion.values
    redirect(conversion, _PARTITIONERS)
    redirect(conversion, same_names("nn.", "partitions", "embedding_lookup_sparse safe_embedding_lookup_sparse"))
    has_parts = not _PARTITIONERS.keys().isdisjoint(code.api_names())
    for call in conversion.calls():
        given = [*call.args[:1], *(each.value for each in call.keywords if each.arg in ("params", "weights"))]
        is_cut = any(isinstance(value, Items) for each in given for value in values(each))
        is_cut |= any(values.is_a(each, "PartitionedVariable") for each in given)
        has_parts |= is_cut and code.api(call) in _LOOKUPS
        if is_cut and code.api(call) in _SAMPLED_LOSSES:
            conversion.leave(call, "TensorFlow 2 deals the rows of this loss's weights to their parts in another order")
    if has_parts:
        redirect(conversion, _LOOKUPS)
