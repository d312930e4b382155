"""Names and keywords of early TensorFlow 2 get today's."""

import ast

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import early_api
from tfmigrate_sync.check.findings.keras_3_fit import SWITCH
from tfmigrate_sync.convert.code import literal
from tfmigrate_sync.repair.editor import Editor
from tfmigrate_sync.repair.rules import Stage

FINDING = early_api.CODE
STAGE = Stage.CALLS


def apply(editor: Editor, findings: list[Finding]) -> None:
    for finding in findings:
        if change := _update(editor, finding.evidence):
            editor.note(finding, change)


def _update(editor: Editor, node: ast.AST) -> str | None:
    code, document = editor.code, editor.code.document(node)
    match node, code.parents[node]:
        case ast.Attribute(value=options, attr="auto_shard"), ast.Assign(value=on) if literal(on) in (True, False):
            aliases = [each for each in ast.walk(document.tree) if isinstance(each, ast.alias)]
            for tf in [each.asname or each.name for each in aliases if each.name == "tensorflow"][:1]:
                document.replace(node, options, ".auto_shard_policy")
                document.replace(on, f"{tf}.data.experimental.AutoShardPolicy.{'AUTO' if literal(on) else 'OFF'}")
                return "`auto_shard` is now `auto_shard_policy`"
        case ast.Attribute(value=strategy, attr="experimental_run_v2"), _:
            document.replace(node, strategy, ".run")
            return "`experimental_run_v2` is now `run`"
        case ast.keyword(arg="lr"), _:
            document.replace(node, document.render(node).replace("lr", "learning_rate", 1))
            return "`lr` is now `learning_rate`"
        case ast.keyword(arg="decay"), ast.Call(func=ast.Attribute() as maker) if editor.subject.mentions(SWITCH):
            document.replace(maker, maker.value, f".legacy.{maker.attr}")
            return "this is now Keras 2's legacy optimizer, which has `decay`"
        case ast.keyword(arg="callbacks"), _:
            document.drop(node)
            return "`compile` no longer gets `callbacks`, which it never used"
    return None
