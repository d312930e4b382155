"""Recurrent cells, and the functions that unroll them, keep their arithmetic and variable names."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.rules.initializers import is_of_0x
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_CELLS = same_names("nn.rnn_cell.", "rnn", "BasicLSTMCell BasicRNNCell GRUCell LSTMCell")
_OTHERS = {
    **same_names("nn.rnn_cell.", "rnn", "DropoutWrapper LSTMStateTuple MultiRNNCell"),
    **same_names("nn.", "rnn", "dynamic_rnn static_rnn"),
}


def apply(conversion: Conversion) -> None:
    for call in redirect(conversion, _CELLS, ignored=("dtype",)):
        if is_of_0x(conversion):
            conversion.add(call, "by_scope=True")
    redirect(conversion, _OTHERS, ignored=("dtype", "parallel_iterations", "swap_memory"))
