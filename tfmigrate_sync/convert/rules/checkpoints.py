"""A Saver keeps the old format and names, so the converted script resumes from the original's checkpoints."""

from tfmigrate_sync.convert import bundle
from tfmigrate_sync.convert.arguments import adapt, signature
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect

STAGE = Stage.LOOPS  # before the session that these take counts as plumbing

_METHODS = {"save": "sess save_path global_step latest_filename", "restore": "sess save_path"}


def apply(conversion: Conversion) -> None:
    table = {"train.Saver": "checkpoints.Saver", "train.checkpoint_exists": "checkpoints.exists"}
    redirect(conversion, table, ignored=("sharded", "write_version", "allow_empty", "save_relative_paths"))
    for call in conversion.calls():
        if conversion.values.is_method(call, "Saver", *_METHODS):
            new = bundle.parameters(f"checkpoints.Saver.{method_name(call)}")
            adapt(conversion, call, new, signature(_METHODS[method_name(call)]), ignored=("sess", "write_meta_graph"))
