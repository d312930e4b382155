"""Summaries keep their tags. A step returns them, and a writer hands them to tf.summary."""

import ast

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.LOOPS  # before the graph that a writer is given counts as plumbing


def apply(conversion: Conversion) -> None:
    for call in redirect(conversion, same_names("summary.", "summaries", "histogram image scalar")):
        if (conversion.code.spelled(call.func) or "").endswith("_summary"):  # before 0.12, tags had no scope
            conversion.add(call, "scoped=False")
    redirect(conversion, same_names("summary.", "summaries", "merge merge_all text"))
    for node in conversion.shown():
        if isinstance(node, ast.Name | ast.Attribute) and conversion.code.api(node) in ("Summary", "summary.Summary"):
            conversion.replace(node, needs("summaries.Summary"))
    caches = {name for name in conversion.code.api_names() if name.endswith("WriterCache.get")}
    redirect(
        conversion, dict.fromkeys(["summary.FileWriter", *caches], "summaries.Writer"), ignored=("graph", "graph_def")
    )
