"""Summaries keep their tags. A step returns them, and a writer hands them to tf.summary."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.LOOPS  # before the graph that a writer is given counts as plumbing

_WRITERS = dict.fromkeys(("summary.FileWriter", "summary.FileWriterCache.get"), "summaries.Writer")


def apply(conversion: Conversion) -> None:
    for call in redirect(conversion, same_names("summary.", "summaries", "histogram image scalar")):
        if (conversion.code.spelled(call.func) or "").endswith("_summary"):  # before 0.12, tags had no scope
            conversion.add(call, "scoped=False")
    redirect(conversion, same_names("summary.", "summaries", "merge merge_all"))
    redirect(conversion, _WRITERS, ignored=("graph", "graph_def"))
