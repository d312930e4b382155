"""Names for the modules that converted code needs. Rules write a mark, which gets its name and import at the end."""

import ast
import re
import sys

from tfmigrate_sync.convert.document import Document, new
from tfmigrate_sync.convert.text import MARK
from tfmigrate_sync.convert.wrapping import WIDTH

PACKAGE = "tf2_support"

_STOCK = {
    "tf": "import tensorflow as tf",
    "np": "import numpy as np",
    "functools": "import functools",
    "os": "import os",
    "sys": "import sys",
    "app": "from absl import app",
    "flags": "from absl import flags",
    "logging": "import logging",
    "projector": "from tensorboard.plugins import projector",
    "SimpleNamespace": "from types import SimpleNamespace",
}


def needs(dotted: str) -> str:
    """Text for a name such as "tf.reshape" or "weights.get", where `weights` is a support module."""
    module, dot, rest = dotted.partition(".")
    return f"_needs_{module}__{dot}{rest}"


def support_used(text: str) -> set[str]:
    """The "module.name" of each support definition that marked text refers to."""
    return {f"{module}.{name}" for module, name in re.findall(MARK.pattern + r"\.(\w+)", text) if module not in _STOCK}


def with_imports(text: str) -> str:
    document = Document(text)
    tree = document.tree
    top = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    present = {line for node in top for line in _single_imports(node)}
    nodes = [node for node in ast.walk(tree) if not isinstance(node, ast.keyword)]
    taken = {getattr(node, field, None) for node in nodes for field in ("id", "arg", "name", "asname")}
    bindings = [node for node in nodes if isinstance(node, ast.Name | ast.arg)]
    names, stock, support = {}, [], []
    for module in sorted(set(MARK.findall(text))):
        line = _STOCK.get(module, "")
        is_rebound = any(_binds(node, module) for node in bindings)
        names[module] = module if (line in present and not is_rebound) or module not in taken else f"tf2_{module}"
        suffix = f" as {names[module]}" if names[module] != module else ""
        if not line:
            support.append(module + suffix)
        elif suffix or line not in present:
            stock.append(line.removesuffix(f" as {module}" if suffix else "") + suffix)

    # After the imports that open the module, and so after whatever the author sets up before TensorFlow loads.
    first_use = next((node for node in tree.body if MARK.search(document.render(node))), None)
    earlier = [node for node in top if first_use is None or node.lineno < first_use.lineno]
    opening = earlier or tree.body[: ast.get_docstring(tree) is not None]
    at = document.body.index(document.statements[opening[-1]]) + 1 if opening else 0
    standard = [line for line in stock if line.split()[1] in sys.stdlib_module_names and earlier]
    added = [new(line) for line in stock if line not in standard and not line.startswith("from absl")]
    absl = [line.removeprefix("from absl import ") for line in stock if line.startswith("from absl")]
    added += [new(f"from absl import {', '.join(absl)}")] if absl else []
    listed = ", ".join(support)
    listed = f"({listed})" if len(f"from {PACKAGE} import {listed}") > WIDTH else listed  # to be broken there
    added += [new(f"from {PACKAGE} import {listed}", spaced=True)] if support else []
    if added and not opening:  # a shebang, a coding line or a licence stays on top
        added[0].head.above, document.body[0].head.above = document.body[0].head.above, [""]
    document.insert(document.body, at, added)
    if standard:
        _put_with_standard_imports(document, earlier, sorted(standard, key=lambda line: line.startswith("from")))
    return MARK.sub(lambda found: names[found[1]], str(document))


def _put_with_standard_imports(
    document: Document, imports: list[ast.Import | ast.ImportFrom], lines: list[str]
) -> None:
    added = list(map(new, lines))
    homes = {node: (getattr(node, "module", None) or node.names[0].name).partition(".")[0] for node in imports}
    if standard := [node for node in imports if homes[node] in sys.stdlib_module_names]:
        document.insert_after(document.statements[standard[-1]], *added)
    else:
        first = document.statements[imports[0]]
        added[0].head.above, first.head.above = first.head.above, [""]
        document.insert_before(first, *added)


def _single_imports(node: ast.Import | ast.ImportFrom) -> list[str]:
    start = f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
    return [f"{start} {ast.unparse(alias)}" for alias in node.names]


def _binds(node: ast.AST, name: str) -> bool:
    is_target = isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
    return is_target or (isinstance(node, ast.arg) and node.arg == name)
