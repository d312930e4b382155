"""Tells a search for pretrained weights from one for a run to resume, by what the script does with the result.

A script that resumes must also work the first time, so it asks whether anything was found. One that loads the result
without asking, or gives up without it, needs that checkpoint in order to begin.
"""

import ast
import inspect
import re
from pathlib import Path
from types import FrameType

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.program import read_module

LOADERS = re.compile(
    r"restore|load_(checkpoint|variable|weights)|(init|assign)_from_checkpoint(_fn)?|import_meta_graph|warm_start"
    r"|NewCheckpointReader"
)
SAYS_SO = re.compile(r"pre_?trained", re.IGNORECASE)


def needs_result(frame: FrameType, tolerant: type) -> bool:
    """`frame` is making the search. The `restore` of a `tolerant` object does nothing when it is given None."""
    try:
        tree = ast.parse(read_module(Path(frame.f_code.co_filename), "__main__").text)
    except Refusal:
        return False
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    place = inspect.getframeinfo(frame, context=0).positions
    calls = [node for node in parents if isinstance(node, ast.Call) and place and node.end_lineno == place.end_lineno]
    if not (search := next((each for each in calls if place and each.end_col_offset == place.end_col_offset), None)):
        return False
    if any(SAYS_SO.search(ast.unparse(each)) for each in (*search.args, *search.keywords)):
        return True
    is_loaded = False
    for use in _uses(search, parents):
        for node, child in _ancestors(use, parents):
            if isinstance(node, ast.Try) and child in node.body and node.handlers:
                return False
            if isinstance(node, ast.If | ast.IfExp | ast.While) and child is node.test and not _gives_up(node):
                return False
            if isinstance(node, ast.Call) and child is not node.func and LOADERS.fullmatch(_name(node.func)):
                is_loaded |= not isinstance(_receiver(node, frame), tolerant)
    return is_loaded


def _ancestors(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> list[tuple[ast.AST, ast.AST]]:
    """Each with its child, up to the function or the module."""
    found = []
    while node in parents and not isinstance(node, ast.FunctionDef):
        found.append((parents[node], node))
        node = parents[node]
    return found


def _uses(search: ast.Call, parents: dict[ast.AST, ast.AST]) -> list[ast.AST]:
    """The search itself, and the reads of the name that it is given."""
    ancestors = [node for node, _ in _ancestors(search, parents)]
    names = {ast.unparse(name) for node in ancestors if isinstance(node, ast.Assign) for name in node.targets}
    reads = (node for node in ast.walk(ancestors[-1]) if isinstance(node, ast.Name | ast.Attribute))
    return [search, *(node for node in reads if isinstance(node.ctx, ast.Load) and ast.unparse(node) in names)]


def _gives_up(choice: ast.AST) -> bool:
    endings = [branch[-1] for branch in (choice.body, choice.orelse) if branch] if isinstance(choice, ast.If) else []
    return any(
        isinstance(each, ast.Raise)
        or (isinstance(each, ast.Expr) and _name(getattr(each.value, "func", each)) == "exit")
        for each in endings
    )


def _name(function: ast.AST) -> str:
    return getattr(function, "attr", getattr(function, "id", ""))


def _receiver(call: ast.Call, frame: FrameType) -> object:
    first, *attributes = ast.unparse(call.func).split(".")
    owner = (frame.f_globals | frame.f_locals).get(first)
    for name in attributes[:-1]:
        owner = getattr(owner, name, None)
    return owner
