"""Keeps the launcher's TF_CONFIG in force, whatever the script writes over it."""

import os


def pin() -> None:
    """Ignore later attempts to set or delete TF_CONFIG, so that TensorFlow and the script both read the real one."""

    class PinnedEnvironment(type(os.environ)):  # type: ignore[misc]
        def __setitem__(self, name: str, value: str) -> None:
            if name != "TF_CONFIG":
                super().__setitem__(name, value)

        def __delitem__(self, name: str) -> None:
            if name != "TF_CONFIG":
                super().__delitem__(name)

    if "TF_CONFIG" in os.environ:
        # The object itself changes, because modules hold it through `from os import environ`.
        os.environ.__class__ = PinnedEnvironment
