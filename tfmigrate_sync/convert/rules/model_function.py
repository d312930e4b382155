"""The statements that built the graph become one function."""

import ast

from tfmigrate_sync.convert.bundle import keep_aliases
from tfmigrate_sync.convert.code import below_tensorflow
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.ASSEMBLY


def apply(conversion: Conversion) -> None:
    _define_model(conversion)
    _drop_old_imports(conversion)


def _define_model(conversion: Conversion) -> None:
    code, model = conversion.code, conversion.model
    document = model.document
    body = model.current_statements()
    inside = set(document.shown(*body))
    bindings = [node for node in code.nodes if node in model.bindings and node in inside and isinstance(node, ast.Name)]
    shown = set(conversion.shown())
    uses = [use for node in bindings for use in code.uses(node) if use in shown and use not in inside]
    shared = sorted(model.shared_names & {node.id for node in bindings})
    exported = list(dict.fromkeys(use.id for use in uses if use not in model.in_steps and use.id not in shared))
    unused = [node.id for node in bindings if _is_spare_result(conversion, node, shown)]
    returned = list(dict.fromkeys([*model.outputs, *exported, *unused]))

    # A trace may come late, when the script has given a name another value.
    reads = [node for node in code.nodes if node in inside and isinstance(node, ast.Name)]
    earlier = [n.id for n in reads if any(d not in inside and code.scope(d) is model.host for d in code.definitions(n))]
    stores = [
        n for n in shown if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store) and code.scope(n) is model.host
    ]
    rebound = {node.id for node in stores if node in inside or node.lineno > model.last_line}
    pinned = [name for name in dict.fromkeys(earlier) if name in rebound - {*model.parameters, *shared}]
    defaults = dict(sorted(model.parameters.items(), key=lambda each: each[1] == "False")) | {n: n for n in pinned}

    moved = {inner for statement in body for inner in statement.walk()}
    certain = {node.id for node in bindings if _is_certain(conversion, node, moved)} | {*defaults, *shared}
    keyword = "global" if isinstance(model.host, ast.Module) else "nonlocal"
    opening = [new(f"{keyword} {', '.join(shared)}")] * bool(shared)
    opening += [new(f"{name} = None") for name in returned if name not in certain]
    fields = ", ".join(f"{name}={name}" for name in returned)
    closing = [new(f"return {needs('SimpleNamespace')}({fields})")] * bool(returned)
    for statement in reversed(body):
        document.detach(statement)
    for statement in body:
        del statement.head.above[: statement.head.above[:2] == ["", ""]]  # one blank line is enough in a function
    header = f"@{needs('steps.Model')}\ndef {model.name}({', '.join(f'{k}={v}' for k, v in defaults.items())}):"
    definition = new(header, body=[*opening, *body, *closing], spaced=True)

    switches = ", ".join(f"{name}=True" for name, default in model.parameters.items() if default == "False")
    built = conversion.fresh("built") if exported else ""
    build = [new(f"{built} = " * bool(built) + f"{model.name}.build({switches})", spaced=True)]
    build += [new(f"{name} = {built}.{name}") for name in exported]
    unbound = [new(f"{name} = None") for name in shared if keyword == "nonlocal"]
    document.insert_before([*model.steps, model.anchor][0], *unbound, definition)
    document.insert_before(model.anchor, *build)
    block = document.block_of(model.anchor)
    for statement in [definition, *model.steps, build[0]] if block is document.body else []:
        statement.head.above = ["", ""]
    for follower in block[block.index(model.anchor) + 1 :][:1]:
        follower.head.above = ["", *follower.head.above] if follower.head.above[:1] != [""] else follower.head.above


def _is_spare_result(conversion: Conversion, target: ast.Name, shown: set[ast.AST]) -> bool:
    """A tensor that the author named and never fetched. The model returns it, for a step to be written later."""
    code = conversion.code
    parent = code.parents[target]
    is_tensor = isinstance(parent, ast.Assign) and conversion.values.is_live(parent.value)
    return is_tensor and shown.isdisjoint(code.uses(target))


def _is_certain(conversion: Conversion, target: ast.AST, moved: set[Statement]) -> bool:
    """Whether a binding happens on every way through the model."""
    outer = [each for each in conversion.code.ancestors(target) if isinstance(each, ast.If | ast.For | ast.While)]
    return not any(conversion.code.statement(each) in moved for each in outer)


def _drop_old_imports(conversion: Conversion) -> None:
    """Each use has been written out from `tf`, unless its line could not be converted."""
    code, shown = conversion.code, set(conversion.shown())
    for node in [node for node in code.nodes if node in shown and isinstance(node, ast.Import | ast.ImportFrom)]:
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        if not prefix and [(each.name, each.asname) for each in node.names] == [("tensorflow.compat.v1", "tf")]:
            conversion.replace(node, "import tensorflow as tf")
            continue
        kept = [
            each
            for each in node.names
            if below_tensorflow(prefix + each.name) is None
            or (prefix + each.name, each.asname) == ("tensorflow", "tf")
            or any(use in shown for use in code.uses(each))
        ]
        keep_aliases(code.document(node), node, kept)
