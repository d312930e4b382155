"""One conversion in progress: the program, the facts about it, and the edits and remarks that rules make."""

import ast
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.target import Target
from tfmigrate_sync.convert.text import Part
from tfmigrate_sync.convert.values import Values
from tfmigrate_sync.errors import Location
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.record.facts import Facts

if TYPE_CHECKING:
    from tfmigrate_sync.convert.model import Model
    from tfmigrate_sync.convert.paths import Paths
    from tfmigrate_sync.convert.plumbing import Plumbing


@dataclass(frozen=True, order=True)
class Remark:
    """`code` is CHANGED for something that now works differently, LEFT for something that was not converted."""

    location: Location
    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.code} {self.message}"


class Conversion:
    def __init__(self, plan: Plan, code: Code, facts: Facts, target: Target, folder: Path | None = None) -> None:
        self.plan, self.code, self.facts, self.target = plan, code, facts, target
        self.values = Values(code, facts)
        self.remarks: set[Remark] = set()
        self.left: set[ast.AST] = set()
        self.worker_job = plan.worker_job
        # The task of a `chief` or `master` job becomes worker 0, and the others move up.
        self.chief_job = next((job for job in plan.counts if job not in (plan.ps_job, plan.worker_job)), None)
        # The original's folder that the output folder stands for.
        self.root = Path(os.path.commonpath([module.path.parent for module in code.documents]))
        self.folder = folder or plan.program.script.with_name(f"{plan.program.script.stem}_tf2")
        # What one rule tells a later one. The marks that concern the model's function are in `model`.
        self.kept: set[ast.AST] = set()  # plumbing that must still be evaluated
        self.pinned: set[ast.AST] = set()  # bindings that only generated text uses
        self.deferred: set[ast.AST] = set()  # what has moved into a lambda that runs once
        self.chosen: dict[ast.AST, ast.expr] = {}  # a session call -> its fetches, which are now names
        self.final_steps: dict[ast.AST, list[Part]] = {}  # a hook -> the function that computes its values
        fields = ("id", "arg", "name", "asname")
        self.names = {name for node in code.nodes for field in fields if (name := getattr(node, field, None))}

    @cached_property
    def plumbing(self) -> "Plumbing":
        from tfmigrate_sync.convert.plumbing import Plumbing

        return Plumbing(self.code, self.values)

    @cached_property
    def model(self) -> "Model":
        """First asked for when the branches that workers never take are gone."""
        from tfmigrate_sync.convert.model import Model

        return Model(self)

    @cached_property
    def paths(self) -> "Paths":
        from tfmigrate_sync.convert.paths import Paths

        return Paths(self)

    def shown(self) -> list[ast.AST]:
        """The original nodes that the edits so far have left in the program, outermost first."""
        documents = self.code.documents.values()
        return list(dict.fromkeys(node for document in documents for node in document.shown(*document.body)))

    def within(self, node: ast.AST) -> Iterator[ast.AST]:
        """The same, below one node."""
        document = self.code.document(node)
        return document.shown(document.statements[node]) if node in document.statements else document.visible(node)

    def reachable(self, node: ast.AST) -> list[ast.AST]:
        """The same, and all that is shown of the user's functions that it calls, however indirectly."""
        found, entered = list(self.within(node)), set()
        for each in found:
            for function in self.values.calls.entered(each):
                if function not in entered:
                    entered.add(function)
                    found += self.within(function)
        return found

    def calls(self) -> list[ast.Call]:
        """Those that are shown, and that no rule has given up on."""
        return [node for node in self.shown() if isinstance(node, ast.Call) and node not in self.left]

    def replace(self, node: ast.AST, *parts: Part) -> None:
        self.code.document(node).replace(node, *parts)

    def is_replaced(self, node: ast.AST) -> bool:
        return self.code.document(node).is_replaced(node)

    def drop(self, item: ast.AST) -> None:
        """Removes an item from a list of arguments, parameters or elements."""
        parent = self.code.parents[item]
        self.code.document(item).drop(parent if isinstance(parent, ast.keyword) else item)

    def add(self, container: ast.Call | ast.FunctionDef, *parts: Part) -> None:
        self.code.document(container).add(container, *parts)

    def remove(self, node: ast.AST) -> None:
        """Removes the statement that a node is part of."""
        self.code.document(node).remove(self.code.statement(node))

    def restate(self, node: ast.AST, *parts: Part) -> None:
        """Gives the statement that a node is part of another text or, if it is compound, another header."""
        self.code.statement(node).head.parts = list(parts)

    def statement_like(self, node: ast.AST, *parts: Part) -> Statement:
        """A new statement whose parts come from the statement that `node` is in."""
        statement = new(*parts)
        statement.head.indent = self.code.statement(node).head.indent
        return statement

    def fresh(self, *wishes: str) -> str:
        """The first of these names that the program does not use; failing that, the last with a number."""
        numbered = (f"{wishes[-1]}_{number}" for number in range(2, len(self.names) + 3))
        name = next(name for names in (wishes, numbered) for name in names if name not in self.names)
        self.names.add(name)
        return name

    def note(self, node: ast.AST, message: str) -> None:
        self.remarks.add(Remark(self.code.location(node), "CHANGED", message))

    def forget_what_is_gone(self) -> None:
        """A line that a rule gave up on does not count if it then turned out to be dead."""
        shown = set(self.shown())
        present = {statement for document in self.code.documents.values() for statement in document.walk()}
        hidden = [node for node in self.left if node not in shown and node in self.code.parents]
        gone = {node for node in hidden if self.code.statement(node) not in present or self.is_dropped(node)}
        places = {self.code.location(node) for node in gone}
        self.left -= gone
        self.remarks = {each for each in self.remarks if each.code != "LEFT" or each.location not in places}

    def is_dropped(self, node: ast.AST) -> bool:
        return any(map(self.code.document(node).is_dropped, [node, *self.code.ancestors(node)]))

    def leave(self, node: ast.AST, reason: str) -> None:
        """Gives up on a node. The conversion is then partial."""
        self.left.add(node)
        self.remarks.add(Remark(self.code.location(node), "LEFT", reason))
