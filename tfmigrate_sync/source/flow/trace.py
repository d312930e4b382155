"""What one pass over a program saw."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal

from tfmigrate_sync.errors import Location
from tfmigrate_sync.source.command_line import Source
from tfmigrate_sync.source.flow.values import UNKNOWN, Sources, Value

# "server" and "config" (a TF_CONFIG or resolver that the script makes) have a cluster, a job and an index.
Kind = Literal["server", "config", "join", "spec", "setter", "session", "replicas", "strategy"]


@dataclass(frozen=True)
class Sighting:
    """A call that says something about the cluster."""

    kind: Kind
    at: Location
    guards: Sources  # the inputs that decide whether it is reached
    values: dict[str, Value]

    def __getitem__(self, name: str) -> Value:
        return self.values.get(name, UNKNOWN)


@dataclass
class Trace:
    sightings: list[Sighting] = field(default_factory=list)
    inputs: dict[Source, Value] = field(default_factory=dict)  # in order, each with the value that the script gets
    # The constants that values made from each input were compared with, or indexed by.
    mentions: defaultdict[Source, dict[str | int, None]] = field(default_factory=lambda: defaultdict(dict))
    errors: list[Sources] = field(default_factory=list)  # the inputs behind each exception that nothing catches
    asked_for: set[str] = field(default_factory=set)  # keys whose presence the script tested
    lacked: set[str] = field(default_factory=set)  # keys that it looked up in vain, with no test and no handler
    exhausted: bool = False  # the pass gave up before the program's end

    def of(self, *kinds: Kind) -> list[Sighting]:
        """The sightings of these kinds, those of the first kind first."""
        return [sighting for kind in kinds for sighting in self.sightings if sighting.kind == kind]
