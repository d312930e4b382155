"""What a TensorFlow 2 script with a distribution strategy needs. Importing this package does not import TensorFlow."""

from collections.abc import Iterable

from tfmigrate_compat.task import Task


def install(task: Task, sources: Iterable[str] = ()) -> None:
    """Prepare this process, whose TF_CONFIG is already set. `sources` is the text of the user's modules."""
    from tfmigrate_compat import usage
    from tfmigrate_compat.api import keras2, old_numpy
    from tfmigrate_compat.strategies import autotune, early_api, keras_version, saving, step_limit, tf_config

    tf_config.pin()
    early_api.install()
    autotune.switch_off_by_default()
    if keras_version.needs_keras_2(usage.dotted_names(sources)):
        keras2.install("v2")
        old_numpy.install()
        early_api.install_for_keras(task)
        saving.install()
    if task.max_steps is not None:
        step_limit.install(task.max_steps, task.cluster)
