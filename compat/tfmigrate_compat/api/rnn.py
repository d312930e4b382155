"""The state of an LSTM, for the modules that converted code gets a copy of. There, its own `rnn` takes this place."""

import tensorflow.compat.v1 as tf

LSTMStateTuple = tf.nn.rnn_cell.LSTMStateTuple
