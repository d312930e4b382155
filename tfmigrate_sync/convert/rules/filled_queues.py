"""A queue that the script fills itself stays a queue. A step takes its share before it runs."""

from tfmigrate_sync.convert.arguments import written
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.CALLS


def apply(conversion: Conversion) -> None:
    for call in conversion.calls():
        if conversion.values.queue_verb(call) == "dequeue" and call in conversion.model.traced:
            count = [*call.args[:1], *(each.value for each in call.keywords if each.arg == "n")]
            needed = conversion.model.switched.get(call)
            conversion.replace(call, *written(needs("filling.take"), call.func, *count, needed=needed))
