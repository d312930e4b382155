"""The strategy is made before anything else."""

import ast

from tfmigrate_sync.convert.code import below_tensorflow
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Document, Statement, new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

STAGE = Stage.STRATEGY

_SERVERS = "# Workers and parameter servers serve here. The chief runs the rest once for each worker, in threads."


def apply(conversion: Conversion) -> None:
    document = next(iter(conversion.code.documents.values()))
    at = _after_imports(conversion, document)
    strategy = needs(f"tf.distribute.{conversion.target.strategy}")
    if conversion.target.has_servers:
        at, added = _before_workers_code(conversion, document, at)
        added.append(new(f"{needs('cluster.start')}({strategy}, {_cluster(conversion)})"))
        added[-1].head.above = ["", _SERVERS]
    else:
        name = conversion.fresh("strategy")
        added = [new(f"{name} = {strategy}()", spaced=True), new(f"{needs('cluster.use')}({name})")]
    for follower in document.body[at : at + 1]:
        follower.head.above = follower.head.above if follower.head.above[:1] == [""] else ["", *follower.head.above]
    document.insert(document.body, at, added)


def _is_import(statement: Statement) -> bool:
    return isinstance(statement.node, ast.Import | ast.ImportFrom)


def _after_imports(conversion: Conversion, document: Document) -> int:
    """After the last import that comes before any use of TensorFlow."""
    body = document.body
    acting = (
        place
        for place, each in enumerate(body)
        if not _is_import(each) and (not each.node or any(map(conversion.code.api, ast.walk(each.node))))
    )
    end = next(acting, len(body))
    return max((place + 1 for place, each in enumerate(body[:end]) if _is_import(each)), default=end)


def _before_workers_code(conversion: Conversion, document: Document, latest: int) -> tuple[int, list[Statement]]:
    """What comes before the start runs in every task, and twice on the chief. So only TensorFlow's set-up may."""
    local = {module.name.partition(".")[0] for module in conversion.code.documents}
    has_tensorflow = False
    for place, statement in enumerate(document.body[:latest]):
        modules = _imported(statement)
        if any(name.partition(".")[0] in local for name in modules) or (has_tensorflow and not modules):
            return place, [] if has_tensorflow else [new("import tensorflow as tf")]
        has_tensorflow |= any(below_tensorflow(name) is not None for name in modules)
    return latest, []


def _imported(statement: Statement) -> list[str]:
    match statement.node:
        case ast.Import(names):
            return [each.name for each in names]
        case ast.ImportFrom(module):
            return [module or ""]
    return []


def _cluster(conversion: Conversion) -> str:
    counts = conversion.plan.counts
    servers = counts.get(conversion.plan.ps_job, 0)
    options = f"workers={sum(counts.values()) - servers}, ps={max(servers, 1)}"
    return options + ", synchronous=True" * conversion.target.is_synchronous
