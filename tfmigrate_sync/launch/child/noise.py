"""Hides the deprecation notices of libraries. What a script logs itself, or through its hooks, stays."""

import logging
import re
import warnings

_DECORATORS_NOTICE = "From %s"  # these are logged in the caller's name
_LIBRARY = re.compile(r"/(tensorflow|tf_keras|keras|tf_slim)/")
_DEPRECATION = re.compile(r"deprecated|will be (removed|deleted)|no longer supported")


def hide() -> None:
    logging.getLogger("tensorflow").addFilter(_is_news)
    warnings.filterwarnings("ignore", category=DeprecationWarning)
    warnings.filterwarnings("ignore", category=FutureWarning)
    warnings.filterwarnings("ignore", message="(?s).*deprecated")
    # A Supervisor says this when the script stops it twice, as most do.
    warnings.filterwarnings("ignore", message="Attempting to use a closed FileWriter")


def _is_news(record: logging.LogRecord) -> bool:
    text = str(record.msg)
    notice = text.startswith(_DECORATORS_NOTICE) or (_LIBRARY.search(record.pathname) and _DEPRECATION.search(text))
    return record.levelno != logging.WARNING or not notice
