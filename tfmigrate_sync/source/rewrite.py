"""Changes a syntax tree so that, run on today's Python and NumPy, it means what it used to. Positions are kept."""

import ast
import linecache
import re
from collections.abc import Callable
from typing import Any

from tfmigrate_sync.source import habits
from tfmigrate_sync.source.program import Module
from tfmigrate_sync.source.text import bound_names, dotted_name

# The global through which rewritten code reaches `habits`. Classes do not mangle it, and `import *` skips it.
HABITS = "__habits__"


def keep_old_meaning(tree: ast.Module, module: Module, old_libraries: bool) -> ast.Module:
    if module.python2:
        tree = _Python2(tree, module).visit(tree)
    if old_libraries:
        tree = _OldNumPy().visit(tree)
    return ast.fix_missing_locations(tree)


def _habit(function: Callable[..., Any]) -> ast.expr:
    return ast.Attribute(ast.Name(HABITS, ast.Load()), function.__name__, ast.Load())


def _call(function: Callable[..., Any], at: ast.AST, *arguments: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_habit(function), list(arguments), []), at)


class _Python2(ast.NodeTransformer):
    def __init__(self, tree: ast.Module, module: Module) -> None:
        self.classic_division = module.classic_division
        self.builtin_round = "round" not in bound_names(tree)
        pairs = zip(module.text.split("\n"), linecache.getlines(str(module.path)), strict=False)
        self.changed_lines = {line for line, (new, old) in enumerate(pairs, 1) if new != old.rstrip("\n")}

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if not (self.classic_division and isinstance(node.op, ast.Div)):
            return node
        self.changed_lines.add(getattr(node, "lineno", 0))
        return _call(habits.divide, node, node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        if not (self.classic_division and isinstance(node.op, ast.Div)):
            return node
        self.changed_lines.add(getattr(node, "lineno", 0))
        read, write = _evaluated_once(node.target)
        quotient = _call(habits.divide, node, read, node.value, ast.Constant(True))
        return ast.copy_location(ast.Assign([write], quotient), node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("decode", "write"):
            node.func = _call(getattr(habits, node.func.attr), node.func, node.func.value)
        elif re.fullmatch(r"(c?[pP]ickle|pkl)\.(load|dump)", dotted_name(node.func)):
            node.func, node.args = _habit(habits.with_binary_files), [node.func, *node.args]
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id == "round" and self.builtin_round and isinstance(node.ctx, ast.Load):
            return ast.copy_location(_habit(habits.round_half_away), node)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        self.generic_visit(node)
        if getattr(node, "end_lineno", None) and not self.changed_lines.isdisjoint(
            range(node.lineno, (node.end_lineno or 0) + 1)
        ):
            node.decorator_list.append(_habit(habits.as_compiled))
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        # AutoGraph parses the whole file to find a lambda, so any Python 2 in the file stops it.
        self.generic_visit(node)
        return _call(habits.as_compiled, node, node)


def _evaluated_once(target: ast.Name | ast.Attribute | ast.Subscript) -> tuple[ast.expr, ast.expr]:
    """Expressions that read a target and then write it, without repeating the side effects of its parts."""
    if isinstance(target, ast.Name):
        return ast.Name(target.id, ast.Load()), target
    owner = ast.NamedExpr(ast.Name("__owner__", ast.Store()), target.value)
    same_owner = ast.Name("__owner__", ast.Load())
    if isinstance(target, ast.Attribute):
        return ast.Attribute(owner, target.attr, ast.Load()), ast.Attribute(same_owner, target.attr, ast.Store())
    key = ast.NamedExpr(ast.Name("__key__", ast.Store()), target.slice)
    same_key = ast.Name("__key__", ast.Load())
    return ast.Subscript(owner, key, ast.Load()), ast.Subscript(same_owner, same_key, ast.Store())


class _OldNumPy(ast.NodeTransformer):
    """An array of one element used to pass for a number. That is decided in C, where no patch reaches."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.op, ast.Mod) and not isinstance(node.right, ast.Constant):
            return _call(habits.modulo, node, node.left, node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        name = dotted_name(node.func)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "tostring":
            node.func = _call(habits.tostring, node.func, node.func.value)
        if name in ("float", "int") or name.startswith("math."):
            node.args = [arg if isinstance(arg, ast.Starred) else _call(habits.number, arg, arg) for arg in node.args]
        return node
