"""The script switches to Keras 2, whose `fit` works on several workers."""

import ast

from tfmigrate_compat.strategies.keras_version import needs_keras_2
from tfmigrate_compat.usage import dotted_names
from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import keras_3_fit
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.repair.editor import Editor
from tfmigrate_sync.repair.rules import Stage

FINDING = keras_3_fit.CODE
STAGE = Stage.KERAS


def apply(editor: Editor, findings: list[Finding]) -> None:
    code = editor.code
    if not needs_keras_2(dotted_names(module.text for module in code.documents)):
        return  # it uses what only Keras 3 has
    script = next(iter(code.documents.values()))
    switch = new(f'os.environ["{keras_3_fit.SWITCH}"] = "1"')
    switch.head.above = ["", "# Keras 3's `fit` fails on several workers, so this script needs `pip install tf-keras`."]
    editor.need(script.tree, "os")
    following = script.body[len(editor.opening(script))].head
    following.above[:0] = [""] * (following.above[:1] != [""])
    editor.open_with(script, switch)
    for node in code.nodes:
        match node:
            case ast.alias(name=name, asname=alias) if _is_keras(name) and isinstance(code.parents[node], ast.Import):
                code.document(node).replace(node, f"tf_{name} as {alias}" if alias else "tf_keras as keras")
            case ast.ImportFrom(module=str(name), level=0) if _is_keras(name):
                document = code.document(node)
                document.replace(node, document.render(node).replace(name, f"tf_{name}", 1))
    editor.note(findings[0], "`fit` now comes from Keras 2, so the script needs the package tf-keras")


def _is_keras(module: str) -> bool:
    return module.partition(".")[0] == "keras"
