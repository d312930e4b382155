"""Errors that are the fault of the user's input. The launcher reports them briefly, with the script's line."""


class BadInput(Exception):
    """The script or its data asks for something that cannot be done."""


# CPython cannot derive one class from both AttributeError and ImportError, hence two.
class NameNotProvided(BadInput, AttributeError):
    """A name of old TensorFlow that the runtime does not have. `hasattr` is false for it."""


class ModuleNotProvided(BadInput, ModuleNotFoundError):
    """The same, met in an import statement."""
