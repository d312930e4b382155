"""Recurrent cells, and the functions that unroll them, keep their arithmetic and variable names."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.rules.initializers import is_of_0x
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_CELLS = same_names("nn.rnn_cell.", "rnn", "BasicLSTMCell BasicRNNCell GRUCell LSTMCell")
_CELLS |= same_names("contrib.rnn.", "rnn", "LSTMBlockCell")
_OF_CONTRIB = """AttentionCellWrapper Conv2DLSTMCell ConvLSTMCell GRUBlockCell HighwayWrapper LSTMBlockFusedCell
    LayerNormBasicLSTMCell NASCell"""
_OTHERS = {
    **same_names("nn.rnn_cell.", "rnn", "DropoutWrapper LSTMStateTuple MultiRNNCell RNNCell ResidualWrapper"),
    **same_names("nn.rnn_cell.", "rnn", "OutputProjectionWrapper"),
    **same_names("contrib.rnn.", "rnn", "OutputProjectionWrapper"),
    **same_names("nn.", "sequences", "bidirectional_dynamic_rnn dynamic_rnn static_bidirectional_rnn static_rnn"),
    **same_names("contrib.rnn.", "sequences", "stack_bidirectional_dynamic_rnn"),
    **same_names("contrib.seq2seq.", "attention", "AttentionWrapper BahdanauAttention LuongAttention"),
    **same_names("contrib.seq2seq.", "decoding", "BasicDecoder GreedyEmbeddingHelper TrainingHelper dynamic_decode"),
    **same_names("contrib.rnn.", "more_cells", _OF_CONTRIB),
    **same_names("contrib.crf.", "crf", "crf_decode crf_log_likelihood viterbi_decode"),
    "contrib.legacy_seq2seq.rnn_decoder": "sequences.rnn_decoder",
    "contrib.legacy_seq2seq.sequence_loss": "sequences.loss_of_steps",
    "contrib.legacy_seq2seq.sequence_loss_by_example": "sequences.loss_by_example",
    "contrib.seq2seq.sequence_loss": "sequences.sequence_loss",
}


def apply(conversion: Conversion) -> None:
    for call in redirect(conversion, _CELLS, ignored=("dtype", "input_size")):
        if is_of_0x(conversion):
            conversion.add(call, "by_scope=True")
    redirect(conversion, _OTHERS, ignored=("dtype", "parallel_iterations", "swap_memory"))
