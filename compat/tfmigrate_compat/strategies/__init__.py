"""What a TensorFlow 2 script with a distribution strategy needs. Importing this package does not import TensorFlow."""

from collections.abc import Iterable

from tfmigrate_compat.task import Task


def install(task: Task, sources: Iterable[str] = ()) -> None:
    """Prepare this process, whose TF_CONFIG is already set. `sources` is the text of the user's modules."""
    from tfmigrate_compat.strategies import tf_config

    tf_config.pin()
