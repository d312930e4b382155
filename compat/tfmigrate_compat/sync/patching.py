"""Replaces methods of TensorFlow's classes in place, so that every name for the class sees the change."""

import functools
from collections.abc import Callable
from typing import Any


def patch(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Decorates `replacement(original, self, ...)`. Raises AttributeError if TensorFlow no longer has the method."""
    original = getattr(owner, name)

    def install(replacement: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def method(*args: Any, **kwargs: Any) -> Any:
            return replacement(original, *args, **kwargs)

        setattr(owner, name, method)

    return install
