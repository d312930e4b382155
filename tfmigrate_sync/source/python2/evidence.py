"""Which Python a module was written for, when both can parse it."""

import ast
import re
from collections.abc import Collection, Iterator

from tfmigrate_sync.source.text import dotted_name

OLD_BUILTINS = {"basestring", "execfile", "long", "raw_input", "reduce", "reload", "unichr", "unicode", "xrange"}
OLD_METHODS = {"has_key", "iteritems", "iterkeys", "itervalues"}
OLD_ATTRIBUTES = {"itertools.imap", "itertools.izip", "sys.maxint", "sys.setdefaultencoding", "urllib.urlretrieve"}
OLD_MODULES = {"ConfigParser", "Queue", "StringIO", "__builtin__", "cPickle", "cStringIO", "urllib2", "urlparse"}
NEW_MODULES = {"asyncio", "configparser", "dataclasses", "queue", "urllib.parse", "urllib.request"}
NEW_SYNTAX = (
    *(ast.AnnAssign, ast.AsyncFunctionDef, ast.JoinedStr, ast.Match),
    *(ast.MatMult, ast.NamedExpr, ast.Nonlocal, ast.YieldFrom),
)
VERSION_TEST = re.compile(r"version|PY[23]", re.IGNORECASE)


def futures(tree: ast.Module) -> set[str]:
    """What the module imports from `__future__`."""
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__")
    return {alias.name for node in imports for alias in node.names}


def names_interpreter(text: str, name: str) -> bool:
    first_line = text.partition("\n")[0]
    return first_line.startswith("#!") and name in first_line


def needs_python2(tree: ast.Module, bound: Collection[str]) -> bool:
    """Whether the module uses something that Python 3 lacks. `bound` holds the names that the program defines."""
    nodes = list(unguarded(tree))
    imported = set(_imported(nodes))
    for node in nodes:
        match node:
            case ast.Name(id=name) if name in OLD_BUILTINS and name not in bound:
                return True
            case ast.Attribute() if dotted_name(node) in OLD_ATTRIBUTES:
                return True
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in OLD_METHODS:
                # six has functions of these names, and pandas had such methods on Python 3 too.
                if (
                    method not in bound
                    and "six" not in dotted_name(owner)
                    and not imported & {"pandas", "future.utils"}
                ):
                    return True
    return bool(imported & OLD_MODULES) or ("division" not in futures(tree) and _counts_to_a_quotient(tree))


def needs_python3(tree: ast.Module) -> bool:
    """Whether the module uses something that Python 2 lacks."""
    print_is_a_statement = "print_function" not in futures(tree)
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Name(id="print"), args=args, keywords=keywords) if print_is_a_statement:
                if keywords or any(isinstance(arg, ast.Starred) for arg in args):
                    return True
            case ast.List(elts=items) | ast.Tuple(elts=items) if any(isinstance(i, ast.Starred) for i in items):
                return True
            case ast.Dict(keys=keys) if None in keys:
                return True
            case ast.arg(annotation=ast.expr()) | ast.FunctionDef(returns=ast.expr()) | ast.Raise(cause=ast.expr()):
                return True
            case ast.Call(func=ast.Name(id="super"), args=[]) | ast.arguments(kwonlyargs=[_, *_]):
                return True
            case _ if isinstance(node, NEW_SYNTAX):
                return True
    return not NEW_MODULES.isdisjoint(_imported(list(unguarded(tree))))


def unguarded(node: ast.AST) -> Iterator[ast.AST]:
    """Every node but those by which a module caters for both Pythons."""
    pending = [node]
    while pending:
        node = pending.pop()
        match node:
            case ast.Try(handlers=handlers) if any(map(_catches_missing_name, handlers)) and len(node.body) < 5:
                continue
            case ast.If(test=test) | ast.IfExp(test=test) if VERSION_TEST.search(ast.unparse(test)):
                continue
        yield node
        pending.extend(ast.iter_child_nodes(node))


def _catches_missing_name(handler: ast.ExceptHandler) -> bool:
    caught = ast.unparse(handler.type) if handler.type else "Exception"
    return bool(re.search(r"\b(Exception|(Import|ModuleNotFound|Name|Attribute)Error)\b", caught))


def _imported(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module


def _counts_to_a_quotient(tree: ast.Module) -> bool:
    """`range(a / b)` always fails on Python 3, as does `range(n)` where `n` is only ever such a quotient."""
    quotients: set[str] = set()
    others: set[str] = set()
    assigned: set[ast.expr] = set()
    limits: list[ast.expr] = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=[ast.Name(id=name) as target], value=ast.BinOp(op=ast.Div())):
                quotients.add(name)
                assigned.add(target)
            case ast.Name(id=name, ctx=ast.Store()) if node not in assigned:
                others.add(name)
            case ast.arg(arg=name):
                others.add(name)
            case ast.Call(func=ast.Name(id="range" | "xrange"), args=args):
                limits += args
    return any(
        (isinstance(limit, ast.BinOp) and isinstance(limit.op, ast.Div)) or dotted_name(limit) in quotients - others
        for limit in limits
    )
