"""Under ParameterServerStrategy the workers are threads, so what acted on a whole process acts on one of them."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.CALLS


def apply(conversion: Conversion) -> None:
    code = conversion.code
    for call in conversion.calls() if conversion.target.has_servers else []:
        if code.api(call).endswith("set_random_seed"):
            conversion.replace(call.func, needs("cluster.set_seed"))
        elif code.dotted(call.func) == "os._exit":
            conversion.replace(call.func, needs("sys.exit"))
        elif code.dotted(call.func) == "os.chdir":
            conversion.leave(call, "the workers are now threads, and would all change their one current folder")
        elif code.dotted(call.func) == "signal.signal":
            conversion.replace(call.func, needs("cluster.handle_signal"))
            conversion.note(call, "the workers are now threads of one process, so the chief's handler alone is called")
