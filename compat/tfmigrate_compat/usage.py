"""Which names a program's text uses: the evidence for the release that it was written for."""

import ast
from collections.abc import Iterable, Iterator


def dotted_names(sources: Iterable[str]) -> set[str]:
    """Every name and chain of attributes, spelt from the package that it was imported from, where it was.

    `tf.train.Server` is "tensorflow.train.Server". A chain on anything else starts with a dot: ".fit".
    """
    return {name for source in sources for name in _dotted_names(ast.parse(source))}


def below(package: str, names: Iterable[str]) -> set[str]:
    return {name.removeprefix(f"{package}.") for name in names if name.startswith(f"{package}.")}


def _dotted_names(tree: ast.Module) -> Iterator[str]:
    imported: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                origin = alias.name if isinstance(node, ast.Import) else f"{node.module}.{alias.name}"
                yield origin
                bound = alias.asname or alias.name.partition(".")[0]
                imported[bound] = bound if isinstance(node, ast.Import) and not alias.asname else origin
    for node in ast.walk(tree):
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if attributes:
            yield ".".join([imported.get(node.id, "") if isinstance(node, ast.Name) else "", *attributes])
