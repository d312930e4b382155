"""Typographic quotes, which web pages and word processors put in the place of plain ones."""

import ast
import json
import re
from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.errors import Location

CODE = "TM002"
SYMPTOM = "JSONDecodeError"

_CURLY = re.compile("[\u2018\u2019\u201c\u201d\u201e]")


def in_syntax(error: str, location: Location, line: str) -> Finding | None:
    """The finding for a syntax error that such a quote caused."""
    quote = _CURLY.search(error) or _CURLY.match(line, location.column - 1)
    if not quote:
        return None
    effect = f"{quote[0]} is a curly quote, as pasted from a web page, and Python stops here with a SyntaxError"
    return Finding(location, CODE, effect, "type plain quotes, \" or ', for this one and any others")


def find(subject: Subject) -> Iterator[Finding]:
    for node in subject.code.nodes:
        match node:
            case ast.Constant(value=str(text)) if "cluster" in text and _CURLY.search(text):
                if not _is_json(text) and _is_json(_CURLY.sub('"', text)):
                    effect = "this TF_CONFIG has curly quotes, so reading it raises a JSONDecodeError"
                    yield Finding(subject.location(node), CODE, effect, 'type plain quotes, ", in their place')


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False
