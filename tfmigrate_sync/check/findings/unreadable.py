"""A file that is no Python, or past a limit. It has no `find`, since there is no program to look at."""

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.errors import Location

CODE = "TM001"


def because(reason: str, location: Location) -> Finding:
    cause, _, advice = reason.partition("; ")
    usual = "correct this line" if cause.startswith("syntax error") else "leave the file out, or make it plain source"
    return Finding(location, CODE, f"the file cannot be checked: {cause}", advice or usual)
