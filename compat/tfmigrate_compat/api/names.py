"""What happened to each old name. The runtime and the converter both read this; it does not import TensorFlow.

Names are dotted paths below `tf.`. A name that is in no table means what it means in `tf.compat.v1`.
"""

from collections.abc import Iterable


def _moved(old: str, new: str, names: str) -> dict[str, str]:
    """Names that kept their spelling, apart from a prefix."""
    return {old + name: new + name for name in names.split()}


_CELLS = """BasicLSTMCell BasicRNNCell DeviceWrapper DropoutWrapper GRUCell LSTMCell LSTMStateTuple MultiRNNCell
    RNNCell ResidualWrapper"""

_HOOKS = """CheckpointSaverHook CheckpointSaverListener FeedFnHook FinalOpsHook GlobalStepWaiterHook LoggingTensorHook
    NanTensorHook ProfilerHook SecondOrStepTimer SessionRunArgs SessionRunHook StepCounterHook StopAtStepHook
    SummarySaverHook"""

# A name of 0.x or contrib -> its name in tf.compat.v1.
RENAMED: dict[str, str] = {
    "audio_summary": "summary.audio",
    "complex_abs": "abs",
    "concat_v2": "concat",
    "histogram_summary": "summary.histogram",
    "image_summary": "summary.image",
    "inv": "reciprocal",
    "list_diff": "setdiff1d",
    "listdiff": "setdiff1d",
    "merge_all_summaries": "summary.merge_all",
    "merge_summary": "summary.merge",
    "mul": "multiply",
    "neg": "negative",
    "pack": "stack",
    "scalar_summary": "summary.scalar",
    "select": "where",
    "split_v": "split",
    "sub": "subtract",
    "unpack": "unstack",
    **_moved("batch_", "", "cholesky cholesky_solve fft fft2d fft3d ifft ifft2d ifft3d matmul self_adjoint_eig svd"),
    **_moved("batch_matrix_", "matrix_", "band_part determinant diag diag_part inverse set_diag solve transpose"),
    "image.per_image_whitening": "image.per_image_standardization",
    "nn.bidirectional_rnn": "nn.static_bidirectional_rnn",
    "nn.rnn": "nn.static_rnn",
    "nn.state_saving_rnn": "nn.static_state_saving_rnn",
    "train.SummaryWriter": "summary.FileWriter",
    "train.SummaryWriterCache": "summary.FileWriterCache",
    **_moved("contrib.data.", "data.", "Dataset FixedLengthRecordDataset Iterator TFRecordDataset TextLineDataset"),
    **_moved(
        "contrib.data.",
        "data.experimental.",
        """AUTOTUNE Counter CsvDataset bucket_by_sequence_length choose_from_datasets copy_to_device
        dense_to_sparse_batch enumerate_dataset get_single_element group_by_window ignore_errors
        make_batched_features_dataset make_csv_dataset make_saveable_from_iterator map_and_batch parallel_interleave
        parse_example_dataset prefetch_to_device rejection_resample sample_from_datasets scan shuffle_and_repeat
        unbatch unique""",
    ),
    **_moved(
        "contrib.framework.",
        "train.",
        """assert_global_step create_global_step get_global_step get_or_create_global_step init_from_checkpoint
        list_variables load_checkpoint load_variable""",
    ),
    **_moved(
        "contrib.framework.",
        "",
        """TensorSpec argsort assert_same_float_dtype assert_scalar convert_to_tensor_or_sparse_tensor is_tensor
        sort""",
    ),
    "contrib.framework.reduce_sum_n": "add_n",
    **_moved("contrib.layers.", "nn.", "safe_embedding_lookup_sparse"),
    "contrib.metrics.confusion_matrix": "confusion_matrix",
    **_moved("contrib.metrics.", "sets.", "set_difference set_intersection set_size set_union"),
    "contrib.training.checkpoints_iterator": "train.checkpoints_iterator",
    **_moved("contrib.rnn.", "nn.rnn_cell.", _CELLS),
    **_moved("contrib.rnn.", "nn.", "static_bidirectional_rnn static_rnn static_state_saving_rnn"),
    **_moved("contrib.slim.", "train.", "create_global_step get_global_step get_or_create_global_step"),
    **_moved("contrib.util.", "", "make_ndarray make_tensor_proto"),
    **_moved("estimator.", "train.", _HOOKS),
    **_moved("contrib.distributions.", "distributions.", "Bernoulli Beta Categorical Normal Uniform kl_divergence"),
    **_moved(
        "contrib.signal.",
        "signal.",
        "frame hann_window linear_to_mel_weight_matrix mfccs_from_log_mel_spectrograms stft",
    ),
    "contrib.lookup.HashTable": "lookup.StaticHashTable",
    **_moved("contrib.lookup.", "lookup.", "KeyValueTensorInitializer TextFileIndex TextFileInitializer"),
}

# The positional order before 1.0, in today's parameter names. signatures.py tells which order a call uses.
_SAMPLED = ("weights", "biases", "inputs", "labels", "num_sampled", "num_classes", "num_true", "sampled_values")
OLD_SIGNATURES: dict[str, tuple[str, ...]] = {
    "concat": ("axis", "values", "name"),
    "split": ("axis", "num_or_size_splits", "value", "name"),
    "sparse_split": ("axis", "num_split", "sp_input", "name"),
    "nn.ctc_loss": (
        "inputs",
        "labels",
        "sequence_length",
        "preprocess_collapse_repeated",
        "ctc_merge_repeated",
        "time_major",
    ),
    "nn.log_poisson_loss": ("log_input", "targets", "compute_full_loss", "name"),
    "nn.nce_loss": (*_SAMPLED, "remove_accidental_hits", "partition_strategy", "name"),
    "nn.sampled_softmax_loss": (*_SAMPLED, "remove_accidental_hits", "partition_strategy", "name"),
    "nn.sigmoid_cross_entropy_with_logits": ("logits", "labels", "name"),
    "nn.softmax_cross_entropy_with_logits": ("logits", "labels", "dim", "name"),
    "nn.sparse_softmax_cross_entropy_with_logits": ("logits", "labels", "name"),
    "nn.weighted_cross_entropy_with_logits": ("logits", "labels", "pos_weight", "name"),
}

# The name as the script spells it -> {old keyword: keyword in tf.compat.v1}.
OLD_KEYWORDS: dict[str, dict[str, str]] = {
    "SparseTensor": {"shape": "dense_shape"},
    "audio_summary": {"tag": "name"},
    "batch_matmul": {"x": "a", "y": "b", "adj_x": "adjoint_a", "adj_y": "adjoint_b"},
    "concat": {"concat_dim": "axis"},
    "histogram_summary": {"tag": "name"},
    "image_summary": {"tag": "name", "max_images": "max_outputs"},
    "logging.set_verbosity": {"verbosity": "v"},
    "nn.sigmoid_cross_entropy_with_logits": {"targets": "labels"},
    "nn.weighted_cross_entropy_with_logits": {"targets": "labels"},
    "scalar_summary": {"tags": "name", "values": "tensor"},
    "select": {"t": "x", "e": "y"},
    "sparse_split": {"split_dim": "axis"},
    "split": {"split_dim": "axis", "num_split": "num_or_size_splits"},
    "split_v": {"size_splits": "num_or_size_splits", "split_dim": "axis"},
}

_OF_SAVED_MODEL = "builder signature_constants signature_def_utils tag_constants utils"

# An old import path -> the dotted name that it stands for. What lies below a path follows it.
MODULES: dict[str, str] = {
    "tensorflow.app.flags": "flags",
    "tensorflow.contrib.deprecated": "",
    "tensorflow.contrib.framework.nest": "python.util.nest",
    "tensorflow.contrib.framework.python.framework": "contrib.framework",
    "tensorflow.contrib.framework.python.ops": "contrib.framework",
    "tensorflow.contrib.keras": "keras",
    "tensorflow.contrib.layers.python.layers": "contrib.layers",
    "tensorflow.contrib.learn.python.learn": "contrib.learn",
    "tensorflow.contrib.losses.python.losses": "contrib.losses",
    "tensorflow.contrib.rnn.core_rnn_cell": "contrib.rnn",
    "tensorflow.contrib.rnn.python.ops.core_rnn": "contrib.rnn",
    "tensorflow.contrib.rnn.python.ops.core_rnn_cell": "contrib.rnn",
    "tensorflow.contrib.rnn.python.ops.core_rnn_cell_impl": "contrib.rnn",
    "tensorflow.contrib.slim.python.slim": "contrib.slim",
    "tensorflow.examples.tutorials.mnist.input_data": "contrib.learn.datasets.mnist",
    "tensorflow.models.rnn.rnn": "nn",
    "tensorflow.models.rnn.rnn_cell": "nn.rnn_cell",
    "tensorflow.models.rnn.seq2seq": "contrib.legacy_seq2seq",
    "tensorflow.nn.seq2seq": "contrib.legacy_seq2seq",
    "tensorflow.platform": "python.platform",
    "tensorflow.python.keras": "keras",
    "tensorflow.python.ops.constant_op": "python.framework.constant_op",
    "tensorflow.python.ops.rnn": "nn",
    "tensorflow.python.ops.rnn_cell": "nn.rnn_cell",
    "tensorflow.python.ops.rnn_cell_impl": "nn.rnn_cell",
    "tensorflow.python.ops.seq2seq": "contrib.legacy_seq2seq",
    "tensorflow.python.platform.app": "app",
    "tensorflow.python.platform.flags": "flags",
    "tensorflow.python.platform.gfile": "gfile",
    "tensorflow.python.platform.logging": "logging",
    **{f"tensorflow.python.saved_model.{name}": f"saved_model.{name}" for name in _OF_SAVED_MODEL.split()},
    "tensorflow.python.training.sync_replicas_optimizer": "train",
    "tensorflow.python.training.training_ops": "python.ops.gen_training_ops",
    "tensorflow.pywrap_tensorflow": "python.pywrap_tensorflow",
}

# Submodules of Keras that scripts imported from. Their public names are all in the parent.
KERAS_FLATTENED = {
    "layers": "advanced_activations convolutional core embeddings merge noise normalization pooling recurrent wrappers",
    "utils": "data_utils generic_utils np_utils vis_utils",
}

# A namespace -> the modules that supply names which tf.compat.v1 lacks or has changed, in order of preference.
# A leading dot means a module of this package.
PROVIDERS: dict[str, tuple[str, ...]] = {
    "": (".summaries", ".changed"),
    "app": (".app",),
    "estimator": (".modes",),
    "contrib.learn": (".modes",),
    "flags": (".flags", "absl.flags"),
    "image": (".image",),
    "nn.rnn_cell": (".contrib.cell_wrappers",),
    "contrib.crf": (".contrib.crf",),
    "contrib.data": (".contrib.data",),
    "contrib.estimator": (".contrib.estimator",),
    "contrib.framework": (".contrib.framework", "tf_slim.ops.variables", "tf_slim.ops.arg_scope"),
    "contrib.layers": ("tf_slim.layers", ".contrib.layers"),
    "contrib.learn.datasets.base": (".contrib.datasets",),
    "contrib.learn.datasets.mnist": (".contrib.datasets",),
    "contrib.learn.datasets": (".contrib.datasets",),
    "contrib.learn.preprocessing": (".contrib.vocabulary",),
    "contrib.legacy_seq2seq": (".contrib.legacy_seq2seq",),
    "contrib.lookup": ("tensorflow.python.ops.lookup_ops",),
    "contrib.losses": ("tf_slim.losses",),
    "contrib.metrics": ("tf_slim.metrics",),
    "contrib.opt": (".contrib.opt",),
    "contrib.rnn": (".contrib.cell_wrappers", ".contrib.rnn", ".contrib.more_cells"),
    "contrib.seq2seq": (".contrib.seq2seq", ".contrib.attention", ".contrib.decoding"),
    "contrib.slim": ("tf_slim", ".contrib.layers"),
    "contrib.tensorboard.plugins.projector": ("tensorboard.plugins.projector",),
    "contrib.training": (
        ".contrib.training",
        "tf_slim.training.training",
        "tf_slim.training.evaluation",
    ),
    "examples.tutorials.mnist.mnist": (".tutorial_model",),
}

_ESTIMATOR = "Estimators were removed in TensorFlow 2.16, and their last release does not import on today's TensorFlow"
_CONTRIB = "tf.contrib was removed in TensorFlow 2.0, and only the parts that training scripts commonly use are rebuilt"

# A name, with all below it that no other table lists -> why the runtime does not have it.
NOT_PROVIDED: dict[str, str] = {
    "estimator": _ESTIMATOR,
    "python.estimator": _ESTIMATOR,
    "contrib": _CONTRIB,
    "contrib.cudnn_rnn": "its GPU-only layers were removed; tf.nn.rnn_cell has the same cells",
    "contrib.distribute": "its strategies ran under Estimators; tf.distribute has their successors",
    "contrib.eager": "a cluster script runs in graph mode",
    "contrib.estimator": _ESTIMATOR,
    "contrib.layers": "tf-slim, its successor, does not have it; for feature columns, use tf.feature_column",
    "contrib.learn": f"only its MNIST reader and VocabularyProcessor are rebuilt. {_ESTIMATOR}",
    "contrib.tpu": "tasks run on CPUs and GPUs only",
    "examples": "of the tutorials, only tensorflow.examples.tutorials.mnist is rebuilt",
    "models": "these models left TensorFlow in 1.0; copy the module from the tensorflow/models repository",
    "RegisterShape": "shape functions have been written in C++ since TensorFlow 1.0",
}


def why_not_provided(name: str) -> str | None:
    """The reason given for the nearest enclosing entry of NOT_PROVIDED."""
    while name and name not in NOT_PROVIDED:
        name = name.rpartition(".")[0]
    return NOT_PROVIDED.get(name)


# A name that NumPy has removed or changed -> what it was: a builtin, or a name below `numpy.`.
NUMPY_RENAMED: dict[str, str] = {
    **{name: name for name in ("bool", "complex", "float", "int", "object", "str")},
    **dict.fromkeys(("Inf", "Infinity", "PINF", "infty"), "numpy.inf"),
    **dict.fromkeys(("NAN", "NaN"), "numpy.nan"),
    "long": "int",
    "unicode": "str",
    "alen": "len",
    "alltrue": "numpy.all",
    "bool8": "numpy.bool_",
    "complex_": "numpy.complex128",
    "cumproduct": "numpy.cumprod",
    "float_": "numpy.float64",
    "int0": "numpy.intp",
    "mat": "numpy.asmatrix",
    "product": "numpy.prod",
    "rank": "numpy.ndim",
    "round_": "numpy.round",
    "row_stack": "numpy.vstack",
    "sometrue": "numpy.any",
    "string_": "numpy.bytes_",
    "trapz": "numpy.trapezoid",
    "unicode_": "numpy.str_",
    "VisibleDeprecationWarning": "numpy.exceptions.VisibleDeprecationWarning",
}


def is_before_1_0(used: Iterable[str]) -> bool:
    """Whether a program that uses these names below `tf.` was written for 0.x."""
    return any(name in RENAMED and not name.startswith(("contrib", "estimator")) for name in used)
