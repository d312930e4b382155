"""Finds the names that a module uses and never binds."""

import ast

import beniget


class _Finder(beniget.DefUseChains):
    def __init__(self) -> None:
        super().__init__()
        self.found: dict[str, int] = {}

    def unbound_identifier(self, name: str, node: ast.expr) -> None:
        self.found.setdefault(name, node.lineno)

    def warn(self, *_: object) -> None:
        """Its other warnings are about style."""


def unbound_names(text: str) -> dict[str, int]:
    """Each with the line of its first use."""
    finder = _Finder()
    finder.visit(tree := ast.parse(text))
    declared = {name for node in ast.walk(tree) if isinstance(node, ast.Global) for name in node.names}
    return {name: line for name, line in finder.found.items() if name not in declared}
