"""A fixed TF_CONFIG gives way to the one in the environment."""

import ast

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import fixed_index
from tfmigrate_sync.convert.code import Code, literal
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.convert.text import Part, Stretch
from tfmigrate_sync.repair.editor import Editor
from tfmigrate_sync.repair.helpers import join_cluster
from tfmigrate_sync.repair.rules import Stage

FINDING = fixed_index.CODE
STAGE = Stage.CLUSTER


def apply(editor: Editor, findings: list[Finding]) -> None:
    code, at = editor.code, findings[0].evidence
    statements = (node for node in code.nodes if isinstance(node, ast.Assign) and code.module(node).path == at.path)
    match next((node for node in statements if node.lineno <= at.line <= (node.end_lineno or 0)), None):
        case ast.Assign(targets=[ast.Subscript(slice=ast.Constant(value="TF_CONFIG"))], value=text) as node:
            pass
        case _:
            return
    document, statement, dumped = code.document(node), code.statement(node), code.resolved(text)
    is_dumped = isinstance(dumped, ast.Call) and code.dotted(dumped.func) == "json.dumps"
    config = dumped.args[0] if isinstance(dumped, ast.Call) and is_dumped else None
    if config and dumped is not text and not isinstance(config, ast.Name):
        config = None  # it is spelled out elsewhere, and evaluated there
    # The script goes on to read what it wrote: its dict, and the constants that went into it.
    task = _item(code, config, "task")
    copies = {key: value.id for key in ("type", "index") if isinstance(value := _item(code, task, key), ast.Name)}
    kept = config.id if isinstance(config, ast.Name) else "own_config" * bool(copies or isinstance(task, ast.Name))
    argument: list[Part] = ["(", config, ")"] if config else ["(json.loads(", text, "))"]
    if config and isinstance(text, ast.Call) and len(text.args + text.keywords) == 1:  # keeps the author's layout
        argument = [Stretch(text, document.bounds(text.func)[1], document.bounds(text)[1])]
    statement.head.parts = [f"{kept} = " * bool(kept), join_cluster.__name__, *argument]
    updates = [new(f'{name} = {kept}["task"]["{key}"]') for key, name in copies.items()]
    updates += [new(f'{task.id} = {kept}["task"]')] if isinstance(task, ast.Name) else []
    document.insert_after(statement, *updates)
    editor.need_helper(node, join_cluster)
    change = (
        "each copy takes its place from TF_CONFIG, or from TASK_INDEX and these hosts; with neither it trains alone"
    )
    editor.note(findings[0], change)


def _item(code: Code, mapping: ast.expr | None, key: str) -> ast.expr | None:
    match mapping and code.resolved(mapping):
        case ast.Dict(keys=keys, values=values):
            return next((value for name, value in zip(keys, values, strict=True) if literal(name) == key), None)
    return None
