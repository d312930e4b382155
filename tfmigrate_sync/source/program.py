"""A script and the local modules that it imports."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Module:
    path: Path  # absolute
    name: str  # dotted import name; "__main__" for the script
    text: str  # valid Python 3 with "\n" line ends, comments kept, every statement on its original line
    python2: bool
    classic_division: bool  # `/` floors integers; `text` still says `/`


@dataclass(frozen=True)
class Program:
    script: Path  # absolute
    modules: tuple[Module, ...]  # the script first
