"""Runs two programs as black boxes and compares them after each update."""

from tfmigrate_sync.verify.compare import verify
from tfmigrate_sync.verify.verdict import Verdict

__all__ = ["Verdict", "verify"]
