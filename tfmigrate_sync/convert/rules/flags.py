"""tf.flags and tf.app become absl's, parsed before the script first reads them."""

import ast

from tfmigrate_sync.convert.arguments import written
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import literal, method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.CALLS

_ABSLS_OWN = {"log_dir", "verbosity", "v", "logtostderr", "alsologtostderr", "stderrthreshold", "profile_file", "pdb"}


def apply(conversion: Conversion) -> None:
    code = conversion.code
    definitions = [call for call in conversion.calls() if code.api(call).startswith("flags.DEFINE")]
    runs = [call for call in conversion.calls() if code.api(call) == "app.run"]
    flag_values = {value for node in code.nodes if code.api(node) == "flags.FLAGS" for value in conversion.values(node)}
    reads = []
    for node in conversion.shown():
        if isinstance(node, ast.Attribute) and conversion.values(node.value) & flag_values:
            reads.append(node)
            _read(conversion, node)
        elif isinstance(node, ast.Name | ast.Attribute) and code.api(node).rpartition(".")[0] == "flags":
            conversion.replace(node, needs(code.api(node)))
    for call in definitions:
        if call.args and literal(call.args[0]) in _ABSLS_OWN:
            conversion.add(call, "allow_override=True")
    for call in runs:
        given = bind(call, ["main", "argv"])
        if definitions:
            conversion.replace(call, *written(needs("app.run"), given.get("main", "main"), argv=given.get("argv")))
        else:
            argv = given.get("argv", needs("sys.argv"))
            conversion.replace(call, needs("sys.exit"), "(", given.get("main", "main"), "(", argv, "))")
    if not runs or any(_may_run_early(conversion, node, runs) for node in reads):
        for call in {code.scope(call): call for call in definitions}.values():
            parse = new(f"{needs('flags.FLAGS')}({needs('sys.argv')}, known_only=True)")
            code.document(call).insert_after(code.statement(call), parse)


def _read(conversion: Conversion, read: ast.Attribute) -> None:
    call = conversion.code.call_of(read)
    if call and method_name(call) == "_parse_flags":
        conversion.remove(call)
    elif read.attr == "__flags":
        conversion.replace(read, read.value, ".flag_values_dict()")


def _may_run_early(conversion: Conversion, node: ast.AST, runs: list[ast.Call]) -> bool:
    """Whether a node is evaluated while modules are imported, before absl has parsed the command line."""
    code, order = conversion.code, conversion.facts.first_evaluated
    assert isinstance(node, ast.expr)
    started = min(order.get(code.span(call.func), 0) for call in runs)
    return isinstance(code.scope(node), ast.Module) or order.get(code.span(node), started) < started
