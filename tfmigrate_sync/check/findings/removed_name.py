"""A name that not even tf.compat.v1 has."""

import ast
from collections.abc import Iterator

from tfmigrate_compat.api.names import NOT_PROVIDED, PROVIDERS, RENAMED
from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.convert.code import Code, below_tensorflow

CODE = "TM102"


def find(subject: Subject) -> Iterator[Finding]:
    """Only a name's first use in each module."""
    code, seen = subject.code, set()
    for node in subject.unguarded:
        written = _written(code, node)
        if (fix := _fix(below_tensorflow(written) or "")) and (code.module(node), written) not in seen:
            seen.add((code.module(node), written))
            effect = f"`{written.replace('tensorflow', 'tf', 1)}` is gone from TensorFlow, so this line fails"
            yield Finding(subject.location(node), CODE, effect, fix)


def _written(code: Code, node: ast.AST) -> str:
    """The whole name that an import or a chain of attributes spells out from `tensorflow`."""
    match node, code.parents.get(node):
        case ast.alias(name=name), ast.ImportFrom(module=str(module), level=0):
            written = f"{module}.{name}".removesuffix(".*")
        case ast.alias(name=name), ast.Import():
            written = name
        case ast.Attribute(), parent if not isinstance(parent, ast.Attribute):
            is_direct = code.dotted(_root(node), is_prefix=True) in ("tensorflow", "tensorflow.compat.v1")
            written = (code.dotted(node) or "") if is_direct else ""
        case _:
            return ""
    return written if written.startswith("tensorflow.") else ""


def _root(node: ast.AST) -> ast.AST:
    return _root(node.value) if isinstance(node, ast.Attribute) else node


def _fix(name: str) -> str | None:
    """By the nearest enclosing entry of the tables."""
    prefix = name
    while prefix:
        if prefix in RENAMED:
            return f"its successor is `tf.compat.v1.{RENAMED[prefix]}`"
        is_rebuilt = any(each == prefix or each.startswith(f"{name}.") for each in PROVIDERS)
        if is_rebuilt and prefix.startswith(("contrib", "examples")):
            return "`tfmigrate run` supplies the common parts of this package, and `convert` replaces them"
        if prefix in NOT_PROVIDED:
            return f"rewrite this part, since {NOT_PROVIDED[prefix]}"
        prefix = prefix.rpartition(".")[0]
    return None
