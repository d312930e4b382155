"""tf.app.run, on the lenient flags."""

import sys
from collections.abc import Callable
from typing import Any

from absl import app

from tfmigrate_compat.api.flags import FLAGS

__all__ = ["run"]


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=FLAGS)
