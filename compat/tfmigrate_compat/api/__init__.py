"""TensorFlow's Python API as scripts knew it from 0.x to 1.15. Importing this package does not import TensorFlow."""

from collections.abc import Iterable


def install(sources: Iterable[str] = ()) -> None:
    """Make `import tensorflow`, in the user's modules, what a legacy script expects, in graph mode.

    `sources` is the text of those modules. It shows whether they were already half converted to TensorFlow 2.
    """
    from tfmigrate_compat import imports
    from tfmigrate_compat.api import keras2, namespace, old_numpy, repairs

    repairs.install()
    keras2.install()
    old_numpy.install()
    root = namespace.root_for(sources)
    imports.substitute("tensorflow", lambda: root)
