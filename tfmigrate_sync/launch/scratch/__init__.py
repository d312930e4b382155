"""A throw-away view of the file system, in which a script can run without changing the user's files."""

from tfmigrate_sync.launch.scratch.space import Scratch

__all__ = ["Scratch"]
