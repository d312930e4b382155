"""Puts every statement back on its own line after fissix has added, removed or shortened some."""

import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from fissix.fixer_util import syms
from fissix.pgen2 import token
from fissix.pytree import Leaf, Node


class Start(NamedTuple):
    line: int
    prefix: str  # the comments and blank lines before the statement


def statement_starts(tree: Node) -> dict[int, Start]:
    """How each statement starts, by the line where its closing NEWLINE token was parsed."""
    return {end.lineno: Start(line, first.prefix) for line, first, end in _statements(tree)}


def restore(tree: Node, starts: dict[int, Start]) -> None:
    for leaf in list(tree.leaves()):
        if leaf.type == token.NEWLINE and not leaf.lineno:
            _share_a_line(leaf)
    for _, first, end in list(_statements(tree)):
        if end.lineno in starts and "#" in starts[end.lineno].prefix and "#" not in first.prefix:
            first.prefix = starts[end.lineno].prefix
    previous = None
    padding = 0
    for line, first, end in list(_statements(tree)):
        missing = starts[end.lineno].line - (line + padding) if end.lineno in starts else 0
        if missing < 0:
            missing = -_close_up(tree, previous, first, -missing)
        elif previous:
            previous.value += "\n" * missing
        else:
            tree.prefix += "\n" * missing
        padding += missing
        previous = end


def _close_up(tree: Node, previous: Leaf | None, first: Leaf, most: int) -> int:
    """A statement that found no line to share has pushed the rest down, until blank lines make up for it."""
    closed = 0
    for leaf in dropwhile(lambda each: each is not previous, tree.leaves()):
        if leaf is not previous:
            leaf.prefix, count = re.subn(r"(?m)^[ \t]*\n", "", leaf.prefix, count=most - closed)
            closed += count
        if leaf is first or closed == most:
            break
    return closed


def _statements(tree: Node) -> Iterator[tuple[int, Leaf, Leaf]]:
    """For each logical line: the line on which it now starts, its first token and the one that ends it."""
    line = 1
    start: tuple[int, Leaf] | None = None
    for leaf in tree.leaves():
        line += leaf.prefix.count("\n")
        if leaf.type not in (token.INDENT, token.DEDENT):
            start = start or (line, leaf)
        if start and leaf.type == token.NEWLINE:
            yield *start, leaf
            start = None
        line += leaf.value.count("\n")


def _share_a_line(newline: Leaf) -> None:
    """Joins the statement that a fixer ended with `newline` to a neighbour, with a semicolon."""
    statement = newline.parent
    if statement.type != syms.simple_stmt:
        return
    if following := newline.next_sibling:
        following.prefix = " "
        newline.replace(Leaf(token.SEMI, ";"))
        return
    block, before, after = statement.parent, statement.prev_sibling, statement.next_sibling
    if before and before.type == syms.simple_stmt:
        statement.remove()
        statement.prefix = " "
        before.insert_child(len(before.children) - 1, Leaf(token.SEMI, ";"))
        before.insert_child(len(before.children) - 1, statement.children[0].clone())
    elif after and after.type == syms.simple_stmt:
        if block.type == syms.file_input:
            statement.prefix = after.prefix
        after.prefix = " "
        newline.replace(Leaf(token.SEMI, ";"))
    elif block.type == syms.file_input:
        # An import for a module that starts with a definition: its functions need it only once it has run.
        statement.remove()
        block.insert_child(len(block.children) - 1, statement)
