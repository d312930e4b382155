"""One program, and the analyses that rules share. Each is made when a rule first asks for it."""

import ast
import re
from contextlib import suppress
from functools import cached_property

from tfmigrate_sync.check.workers import Worker, follow_workers
from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.flow.journal import Entry
from tfmigrate_sync.source.launches import own_arguments
from tfmigrate_sync.source.magics import indentation
from tfmigrate_sync.source.program import Module, Program
from tfmigrate_sync.source.python2.evidence import unguarded
from tfmigrate_sync.source.study import Study, Style

MAX_LOOPS = 10  # within each other; the def-use analysis takes twice as long for each

_NOQA = re.compile(r"#\s*noqa\b(?:\s*:([\w\s,]*))?", re.IGNORECASE)


class Subject:
    def __init__(self, program: Program, arguments: tuple[str, ...] | None = None) -> None:
        """Without `arguments`, a script has those that its notebook gives it."""
        self.program = program
        for module in program.modules:
            _limit_loops(module)
        self.code = Code(program)
        self._arguments = arguments
        self._lines = {module.path: module.text.split("\n") for module in program.modules}

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        with suppress(Refusal):  # a mistyped one has a finding of its own
            return own_arguments(self.program) if self._arguments is None else self._arguments
        return ()

    @cached_property
    def study(self) -> Study:
        trees = {module.name: document.tree for module, document in self.code.documents.items()}
        return Study(self.program, self.arguments, trees)

    @cached_property
    def style(self) -> Style | None:
        """None if the program sets up no cluster."""
        with suppress(Refusal):
            return self.study.style if self.program.names_cluster and self.study.sets_up_cluster else None
        return None

    @property
    def is_kernel(self) -> bool:
        """Whether this is the Python of a notebook's own cells."""
        return bool(self.program.notebook and self.program.notebook.path == self.program.script)

    @cached_property
    def workers(self) -> list[Worker]:
        """The chief and, if there is one, another worker. A kernel that starts scripts is none of them."""
        starts_scripts = self.is_kernel and self.program.notebook and self.program.notebook.launches
        return follow_workers(self.study) if self.style and not starts_scripts else []

    @property
    def mirrored(self) -> list[Worker]:
        """The same, if they make a MultiWorkerMirroredStrategy."""
        return self.workers if self.style == "mirrored" and all(each.strategy for each in self.workers) else []

    @cached_property
    def unguarded(self) -> list[ast.AST]:
        """The nodes in source order, less those behind a test of versions or a handler for missing names."""
        kept = {node for document in self.code.documents.values() for node in unguarded(document.tree)}
        return [node for node in self.code.nodes if node in kept]

    def mentions(self, pattern: str) -> bool:
        """Whether the code matches, comments aside. In a notebook any cell counts, since it may set things up."""
        notebook = self.program.notebook
        lines = [line for lines in self._lines.values() for line in lines if not line.lstrip().startswith("#")]
        if notebook:
            lines += [notebook.text(notebook.path), *(str(each.command.environment) for each in notebook.launches)]
        return bool(re.search(pattern, "\n".join(lines)))

    def location(self, place: ast.AST | Entry | Location) -> Location:
        """For a method's call, that of the method's name, which may be lines below where the chain starts."""
        if isinstance(place, Location):
            return Location(place.path, place.line, 1 + len(indentation(self.line(place))))
        node = place.node if isinstance(place, Entry) else place
        start = self.code.location(node)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.end_lineno != start.line:
            return self.location(Location(start.path, node.func.end_lineno or start.line))
        return start

    def line(self, location: Location) -> str:
        return "".join(self._lines.get(location.path, [])[location.line - 1 : location.line] * (not location.cell))

    def excuses(self, location: Location, code: str) -> bool:
        """Whether the line says `# noqa`, for this code or for all."""
        notebook = self.program.notebook
        comment = _NOQA.search(notebook.line(location) if notebook and location.cell else self.line(location))
        return bool(comment and (comment[1] is None or code in comment[1].upper()))


def _limit_loops(module: Module) -> None:
    if len(re.findall(r"\b(for|while)\b", module.text)) <= MAX_LOOPS:
        return
    pending: list[tuple[ast.AST, int]] = [(ast.parse(module.text), 0)]
    while pending:
        node, depth = pending.pop()
        if isinstance(node, ast.For | ast.AsyncFor | ast.While) and (depth := depth + 1) > MAX_LOOPS:
            raise Refusal(f"loops are nested more than {MAX_LOOPS} deep", Location(module.path, node.lineno))
        pending += [(child, depth) for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
