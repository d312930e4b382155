"""Hides TensorFlow's deprecation notices. What a script logs itself, or through its hooks, stays."""

import logging
import re
import warnings

# TensorFlow's decorators begin theirs with the caller's position. The others are written out in its source.
_NOTICE = re.compile(r"From %s|.*\b(deprecated|will be removed|no longer supported)\b", re.DOTALL)


def hide() -> None:
    logging.getLogger("tensorflow").addFilter(_is_news)
    warnings.filterwarnings("ignore", category=DeprecationWarning)
    warnings.filterwarnings("ignore", category=FutureWarning)
    warnings.filterwarnings("ignore", message="(?s).*deprecated")


def _is_news(record: logging.LogRecord) -> bool:
    return record.levelno != logging.WARNING or not _NOTICE.match(str(record.msg))
