"""How a script learns its job, its index and the cluster's hosts."""

from dataclasses import dataclass
from typing import Literal

from tfmigrate_sync.errors import Location

Meaning = Literal["job", "index", "hosts", "count", "config"]


@dataclass(frozen=True)
class Input:
    """Something outside the script that reaches its Server or ClusterSpec."""

    meaning: Meaning
    channel: Literal["flag", "positional", "argv", "environment"]  # "positional" is argparse's, "argv" is sys.argv[n]
    name: str  # the attribute read from the parsed flags, the index into sys.argv, or the variable's name
    job: str | None  # whose hosts or count
    defined_at: Location
