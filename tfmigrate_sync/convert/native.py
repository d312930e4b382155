"""The names that native TensorFlow 2 code has no use for."""

import re

_NOT_NATIVE = re.compile(r"compat|contrib|tf_slim|tf_keras|\w*Session|sess|placeholder\w*|feed_dict")


def is_native(name: str) -> bool:
    return not _NOT_NATIVE.fullmatch(name)
