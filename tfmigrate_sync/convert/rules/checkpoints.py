"""A Saver keeps the old format and names, so the converted script resumes from the original's checkpoints."""

import ast

from tfmigrate_sync.convert import bundle
from tfmigrate_sync.convert.arguments import adapt, signature
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect

STAGE = Stage.LOOPS  # before the session that these take counts as plumbing

_METHODS = {
    "save": "sess save_path global_step latest_filename meta_graph_suffix write_meta_graph",
    "restore": "sess save_path",
}
_IGNORED = ("sess", "meta_graph_suffix", "write_meta_graph")


def apply(conversion: Conversion) -> None:
    code = conversion.code
    table = {"train.Saver": "checkpoints.Saver", "train.checkpoint_exists": "checkpoints.exists"}
    table["train.init_from_checkpoint"] = "checkpoints.init_from"
    for home in ("contrib.slim", "contrib.framework"):
        table[f"{home}.assign_from_checkpoint_fn"] = "checkpoints.restorer"
    subclasses = [n for n in conversion.shown() if "train.Saver" in map(code.api, getattr(n, "bases", []))]
    made = redirect(conversion, table, ignored=("sharded", "write_version", "allow_empty", "save_relative_paths"))
    overrides = [
        f for each in subclasses for f in ast.walk(each) if isinstance(f, ast.FunctionDef) and f.name in _METHODS
    ]
    inherited = {call for method in overrides for call in ast.walk(method) if method_name(call) == method.name}
    for method in overrides:
        conversion.drop(method.args.args[1])
    for call in conversion.calls():
        if call in inherited or conversion.values.is_method(call, "Saver", *_METHODS):
            new = bundle.parameters(f"checkpoints.Saver.{method_name(call)}")
            adapt(conversion, call, new, signature(_METHODS[method_name(call)]), ignored=_IGNORED)
    _keep_graph_files(conversion, [call for call in made if code.api(call) == "train.Saver"])


def _keep_graph_files(conversion: Conversion, savers: list[ast.Call]) -> None:
    """A script that copies or deletes a checkpoint's files expects the graph's among them."""
    texts = [
        node for node in conversion.shown() if isinstance(node, ast.Constant) and str(node.value).endswith(".meta")
    ]
    for call in savers if texts else []:
        conversion.add(call, "empty_meta_file=True")
        conversion.note(texts[0], "a checkpoint's .meta file is now empty: native code has no one graph to save")
