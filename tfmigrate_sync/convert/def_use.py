"""Def-use chains of one module."""

import ast
from typing import Any

import beniget


class DefUse(beniget.DefUseChains):
    def __init__(self, tree: ast.Module) -> None:
        super().__init__()
        self.unbound: set[str] = set()
        self.visit(tree)

    def visit(self, node: Any) -> Any:
        """beniget takes the constant of `case None`, and a default that a lambda lacks, for nodes."""
        return super().visit(node) if isinstance(node, ast.AST) else beniget.Def(node)

    def unbound_identifier(self, name: str, node: ast.expr) -> None:
        self.unbound.add(name)

    def warn(self, *_: object) -> None:
        """Its other warnings are about style."""

    def visit_If(self, node: ast.If) -> None:
        """beniget's own merges every name of the scope after each `if`, which takes quadratic time."""
        self.visit(node.test)
        branches = []
        for block in (node.body, node.orelse):
            with self.DefinitionContext(self._definitions[-1].copy()) as definitions:
                self.process_body(block)
            branches.append(definitions)
        body, orelse = branches
        for name in [name for name in body | orelse if body.get(name) is not orelse.get(name)]:
            if name in body and name in orelse:
                self.set_definition(name, body[name] + orelse[name])
            else:
                self.extend_definition(name, body.get(name) or orelse.get(name, ()))
