"""Which Keras a script was written for. Keras 3's `fit` does not work with several workers."""

from tfmigrate_compat import usage

_ONLY_IN_KERAS_3 = {"config", "distribution", "ops", "random", "tree"}
# What makes or trains a model. Layers, optimizers and metrics alone work in a custom loop on Keras 3.
_SIGNS_OF_KERAS_2 = {"Input", "Model", "Sequential", "applications", "experimental", "legacy", "models"}


def needs_keras_2(names: set[str]) -> bool:
    used = [name.split(".") for name in usage.below("keras", names) | usage.below("tensorflow.keras", names)]
    if any(parts[0] in _ONLY_IN_KERAS_3 for parts in used):
        return False
    fits = any(name.endswith((".fit", ".fit_generator")) for name in names)
    return (fits and bool(used)) or any(_SIGNS_OF_KERAS_2.intersection(parts) for parts in used)
