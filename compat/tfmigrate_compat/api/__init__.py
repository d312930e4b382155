"""TensorFlow's Python API as scripts knew it from 0.x to 1.15. Importing this package does not import TensorFlow."""

from collections.abc import Iterable


def install(sources: Iterable[str] = ()) -> None:
    """Make `import tensorflow`, in the user's modules, what a legacy script expects, in graph mode.

    `sources` is the text of those modules. Where a call's meaning depends on the release, the names in it decide.
    """
    from tfmigrate_compat import imports, usage
    from tfmigrate_compat.api import cells, keras2, names, namespace, old_numpy, repairs

    used = usage.below("tensorflow", usage.dotted_names(sources))
    before_1_0 = names.is_before_1_0(used)
    repairs.install(before_1_0)
    keras2.install("v1")
    old_numpy.install()
    cells.install(before_1_0)
    root = namespace.root_for(used)
    imports.substitute("tensorflow", lambda: root)
