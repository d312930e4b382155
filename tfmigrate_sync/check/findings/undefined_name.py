"""A name that nothing defines."""

import ast
import builtins
import difflib
from collections.abc import Iterator
from functools import cache
from itertools import islice

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.source.program import Module
from tfmigrate_sync.source.text import bound_names

CODE = "TM003"
SYMPTOM = "NameError"

MOST = 100  # for one program; each takes a search through all of its names

_BUILT_IN = {*dir(builtins), "WindowsError"}
_IN_IPYTHON = {"In", "Out", "display", "get_ipython"}
_DEFINES_UNSEEN = r"\b(exec|execfile|globals|vars|locals)\(|builtins?_*\.|%(run|pylab|store|load\b|%capture +\w)"


def find(subject: Subject) -> Iterator[Finding]:
    code = subject.code
    starred = {code.module(node) for node in code.mentions("*")}
    names = [node for node in subject.unguarded if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
    unbound = [node for node in names if not code.definitions(node) and not _is_given(subject, node)]
    if not unbound or subject.mentions(_DEFINES_UNSEEN):
        return
    scopes, spellings = cache(lambda name: _binding_scopes(code, name)), cache(lambda each: _spellings(code, each))
    missing = (
        node
        for node in unbound
        if code.module(node) not in starred and scopes(node.id).isdisjoint(code.ancestors(node))
        if not _is_annotation(code, node)
    )
    for node in islice(missing, MOST):
        near = difflib.get_close_matches(node.id, spellings(code.module(node)) - {node.id}, 1, 0.75)
        fix = f"did you mean `{near[0]}`?" if near else "define or import it"
        yield Finding(subject.location(node), CODE, f"`{node.id}` is not defined, so this raises a NameError", fix)


def _is_given(subject: Subject, node: ast.Name) -> bool:
    in_cell = subject.is_kernel and (node.id in _IN_IPYTHON or node.id.startswith("_"))
    return node.id in _BUILT_IN or node.id.startswith("__") or in_cell


def _binding_scopes(code: Code, name: str) -> set[ast.AST]:
    """Where the name is bound at all. The chains leave out code that cannot be reached, and the order of calls."""
    scopes: set[ast.AST] = set()
    for node in code.mentions(name):
        if isinstance(node, ast.Global):
            scopes.add(code.document(node).tree)
        elif not isinstance(node, ast.keyword) and not isinstance(getattr(node, "ctx", None), ast.Load):
            scopes.add(code.scope(node))
    dotted = (node for node in code.nodes if isinstance(node, ast.alias) and node.name.startswith(f"{name}."))
    return scopes | {code.scope(node) for node in dotted}


def _is_annotation(code: Code, node: ast.AST) -> bool:
    """Those need not be evaluated."""
    path = [node, *code.ancestors(node)]
    return any(getattr(outer, field, None) in path for outer in path for field in ("annotation", "returns"))


def _spellings(code: Code, module: Module) -> set[str]:
    return {*bound_names(code.documents[module].tree), *_BUILT_IN}
