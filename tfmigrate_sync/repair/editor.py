"""One rule's turn at a program: its edits, and what it reports."""

import ast
import inspect
import re
import sys
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.convert.document import Clause, Document, Statement, new
from tfmigrate_sync.convert.lint import without_repeated_imports
from tfmigrate_sync.convert.notebook import Restart
from tfmigrate_sync.repair import helpers
from tfmigrate_sync.source.flow.journal import Entry


class Editor:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.code = subject, subject.code
        self.changes: list[tuple[Finding, str]] = []
        self.restarts: list[Restart] = []
        self._before = {module: str(document) for module, document in self.code.documents.items()}
        self._added: set[tuple[Document, str]] = set()

    def note(self, finding: Finding, change: str) -> None:
        """A finding that gets no note stays, and is reported as left."""
        self.changes.append((finding, change))

    def texts(self) -> dict[Path, str]:
        """Of the modules that were edited."""
        after = {module: str(document) for module, document in self.code.documents.items()}
        return {m.path: without_repeated_imports(text) for m, text in after.items() if text != self._before[m]}

    def need(self, node: ast.AST, *modules: str) -> None:
        """Imports standard modules among those that open the node's module."""
        document = self.code.document(node)
        opening = self.opening(document)
        imports = [each.node for each in opening if isinstance(each.node, ast.Import)]
        present = {alias.name for each in imports for alias in each.names if not alias.asname}
        missing = [name for name in modules if name not in present and self._is_new(document, name)]
        self.open_with(document, *(new(f"import {name}") for name in missing))

    def need_helper(self, node: ast.AST, helper: Callable[..., object]) -> None:
        """Defines one of `helpers` ahead of the top-level statement that the node is in."""
        document = self.code.document(node)
        if not self._is_new(document, helper.__name__):
            return
        self.need(node, *modules_of(helper))
        first = document.statements[[node, *self.code.ancestors(node)][-2]]
        definition = new(source_of(helper).replace("    ", document.step))
        definition.head.above = ["", ""]
        first.head.above[: len(list(takewhile(lambda line: not line, first.head.above)))] = ["", ""]
        document.insert_before(first, definition)

    def _is_new(self, document: Document, name: str) -> bool:
        is_new = (document, name) not in self._added
        self._added.add((document, name))
        return is_new

    @staticmethod
    def opening(document: Document) -> list[Statement]:
        """The statements that open a module and load nothing but the standard library."""
        return list(takewhile(_is_plain_start, document.body))

    def open_with(self, document: Document, *statements: Statement) -> None:
        at = len(self.opening(document))
        if statements and not at:  # a shebang, a coding line or a licence stays on top
            statements[0].head.above[:0], document.body[0].head.above = document.body[0].head.above, [""]
        document.insert(document.body, at, statements)

    def statement_in(self, block: list[Statement], node: ast.AST) -> Statement | None:
        """The statement of a block that the node is part of."""
        statements = self.code.document(node).statements
        around = (statements[each] for each in (node, *self.code.ancestors(node)) if each in statements)
        return next((each for each in around if self.code.document(node).block_of(each) is block), None)

    def block_with(self, one: ast.AST, other: ast.AST) -> list[Statement] | None:
        """The innermost block that holds both nodes."""
        document = self.code.document(one)
        around = (document.statements[each] for each in self.code.ancestors(one) if each in document.statements)
        return next((block for block in map(document.block_of, around) if self.statement_in(block, other)), None)


def parting(one: Entry, other: Entry) -> int:
    """The depth of the innermost frame that both calls were made in or from."""
    pairs = zip(one.stack[:-1], other.stack[:-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] is pair[1], pairs)))


def source_of(helper: Callable[..., object]) -> str:
    """Without the annotations that would need an import."""
    return re.sub(r"(:| ->) Any\b", "", inspect.getsource(helper).rstrip())


def modules_of(helper: Callable[..., object]) -> list[str]:
    return sorted(names_in(ast.parse(source_of(helper))) & vars(helpers).keys() & sys.stdlib_module_names)


def names_in(node: ast.AST | None) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} if node else set()


def else_branch(statement: Statement) -> list[Statement]:
    """That of an `if`, which gets one if it has none."""
    if len(statement.clauses) == 1:
        statement.clauses.append(Clause(["else:"], [], step=statement.head.step))
    return statement.clauses[1].body if statement.clauses[1].body is not None else []


def _is_plain_start(statement: Statement) -> bool:
    match statement.node:
        case ast.Import(names=aliases):
            return all(alias.name.partition(".")[0] in sys.stdlib_module_names for alias in aliases)
        case ast.ImportFrom(module=str(module), level=0):
            return module.partition(".")[0] in sys.stdlib_module_names
        case None | ast.Pass() | ast.Expr(value=ast.Constant()):  # None: a rule has added it
            return True
    return False
