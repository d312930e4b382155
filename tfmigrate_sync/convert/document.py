"""A module as a tree of statements with their comments, which rules remove, move and add to."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, groupby, takewhile

from tfmigrate_sync.convert.text import STRING_BREAK, Part, Stretch, Text

# A comment that says one of these, above a statement that goes, was about that statement.
_ABOUT_THE_CLUSTER = re.compile(
    r"server|cluster|\bps\b|session|\binit|token|queue|supervisor|chief|host|replica|device|gpu|config|graph|worker"
    r"|初始化|会话|會話|集群|叢集|服务器|伺服器|队列",
    re.IGNORECASE,
)
# Even a comment that stands apart, above such a statement, was about it if it says one of these.
_ONLY_MACHINERY = re.compile(r"TF_CONFIG|job_name|ClusterSpec|ps_hosts|replica_device_setter|parameter server")


@dataclass(eq=False)
class Clause:
    """A simple statement, or one header of a compound statement with its body."""

    parts: list[Part]
    body: "list[Statement] | None" = None
    above: list[str] = field(default_factory=list)  # comments and blank lines, without indentation
    beside: str = ""
    indent: str = ""  # what the author had, which the continuation lines still start with
    step: str | None = None  # how much deeper the author indented the body


@dataclass(eq=False)
class Statement:
    """Without parts it is only comments."""

    clauses: list[Clause]
    node: ast.stmt | None = None
    is_elif: bool = False
    in_model: bool = False  # statements that are put beside it, or in its place, are so too

    @property
    def head(self) -> Clause:
        return self.clauses[0]

    @property
    def body(self) -> "list[Statement]":
        return self.head.body if self.head.body is not None else []

    def walk(self) -> "Iterator[Statement]":
        yield self
        for clause in self.clauses:
            for statement in clause.body or []:
                yield from statement.walk()


def new(*parts: Part, body: Sequence[Statement] | None = None, spaced: bool = False) -> Statement:
    return Statement([Clause(list(parts), None if body is None else list(body), [""] * spaced)])


class Document(Text):
    def __init__(self, source: str) -> None:
        super().__init__(source.rstrip("\n") + "\n")
        self.statements: dict[ast.AST, Statement] = {}
        self._blocks: dict[Statement, list[Statement]] = {}
        self._at = 0  # the start of the first line that no statement has taken
        self._steps: Counter[str] = Counter()
        self.body = self._read_block(self.tree.body, "")
        self.step = self._steps.most_common(1)[0][0] if self._steps else "    "

    def _read_block(self, nodes: Sequence[ast.stmt], indent: str) -> list[Statement]:
        block = [self._read_statement(node, indent) for node in nodes]
        # Comments after the last statement belong to this block while they are indented like it.
        closing = re.compile(rf"(?:\s*\n)?{indent}[ \t]*#+\n")
        end = self._at
        while found := closing.match(self.code, end):
            end = found.end()
        if end > self._at:
            block.append(Statement([Clause([], above=self._take_lines(end))]))
        self._blocks.update(dict.fromkeys(block, block))
        return block

    def _take_lines(self, until: int) -> list[str]:
        lines = [line.strip() for line in self.source[self._at : until].split("\n")[:-1]]
        self._at = max(self._at, until)
        return [line for line in lines if line != "\\"]

    def _read_clause(self, part: Part, start: int, end: int, indent: str) -> Clause:
        clause = Clause([part], above=self._take_lines(start), indent=indent)
        rest = re.compile(r"(?:[ \t]*;)?([ \t]*#+)?[ \t]*\n?").match(self.code, end)
        assert rest
        clause.beside = self.source[slice(*rest.span(1))] if rest[1] else ""
        self._at = rest.end()
        return clause

    def _read_statement(self, node: ast.stmt, indent: str) -> Statement:
        start, end = self.bounds(node)
        statement = self.statements[node] = Statement([], node, self.code.startswith("elif", start))
        if not hasattr(node, "body"):
            statement.clauses.append(self._read_clause(node, start, end, indent))
            return statement
        owners: list[tuple[ast.AST, list[ast.stmt]]] = [(node, node.body)]
        owners += [(handler, handler.body) for handler in getattr(node, "handlers", [])]
        owners += [(node, body) for name in ("orelse", "finalbody") if (body := getattr(node, name, []))]
        for owner, body in owners:
            first = self._start_of(body[0])
            if self.code.startswith("elif", first):
                clause = Clause(["else:"], block := [self._read_statement(body[0], indent)], indent=indent)
                self._blocks[block[0]] = block
            else:
                found = re.compile(r"[^\s#]").search(self.code, self._at)
                assert found
                start, end = found.start(), self.code.rindex(":", 0, first) + 1
                skipped = len("el") * self.code.startswith("elif", start)
                clause = self._read_clause(Stretch(owner, start + skipped, end), start, end, indent)
                inner = self.source[self.source.rfind("\n", 0, first) + 1 : first]
                if inner.isspace() and inner.startswith(indent):
                    clause.step = inner[len(indent) :]
                    self._steps[clause.step] += 1
                clause.body = self._read_block(body, inner if inner.isspace() else indent + "    ")
            statement.clauses.append(clause)
        return statement

    def _start_of(self, node: ast.stmt) -> int:
        decorators = getattr(node, "decorator_list", [])
        return self.code.rindex("@", 0, self.bounds(decorators[0])[0]) if decorators else self.bounds(node)[0]

    def statement_of(self, node: ast.AST) -> Statement:
        while node not in self.statements:
            node = self.parents[node]
        return self.statements[node]

    def walk(self) -> Iterator[Statement]:
        for statement in list(self.body):
            yield from statement.walk()

    def shown(self, *statements: Statement) -> Iterator[ast.AST]:
        """The original nodes that are still there, in these statements and those inside them."""
        for outer in statements:
            for statement in outer.walk():
                for clause in statement.clauses:
                    yield from self.visible(*clause.parts)

    def block_of(self, statement: Statement) -> list[Statement]:
        return self._blocks[statement]

    def insert(self, block: list[Statement], at: int, statements: Sequence[Statement], in_model: bool = False) -> None:
        block[at:at] = statements
        for statement in statements:
            statement.in_model |= in_model
        self._blocks.update(dict.fromkeys(statements, block))
        for inner in [inner for statement in statements for inner in statement.walk()]:
            for clause in inner.clauses:
                self._blocks.update(dict.fromkeys(clause.body, clause.body) if clause.body else {})

    def insert_before(self, anchor: Statement, *statements: Statement) -> None:
        self.insert(self.block_of(anchor), self.block_of(anchor).index(anchor), statements, anchor.in_model)

    def insert_after(self, anchor: Statement, *statements: Statement) -> None:
        self.insert(self.block_of(anchor), self.block_of(anchor).index(anchor) + 1, statements, anchor.in_model)

    def detach(self, statement: Statement) -> None:
        """Takes a statement out, with its comments, to be put somewhere else."""
        block = self.block_of(statement)
        blanks = list(takewhile(lambda line: not line, statement.head.above))
        for follower in block[block.index(statement) + 1 :][:1]:
            if follower.head.above[:1] != [""]:
                follower.head.above = blanks + follower.head.above
        block.remove(statement)

    def substitute(self, statement: Statement, *others: Statement, keep_comments: bool = False) -> None:
        """Puts other statements, or none, in a statement's place. Comments that were about it go with it."""
        block = self.block_of(statement)
        if statement not in block:
            return
        at, above = block.index(statement), statement.head.above
        own = len(above) - next((count for count, line in enumerate(reversed(above)) if not line), len(above))
        block.remove(statement)
        self.insert(block, at, others, statement.in_model)
        follower = block[at].head if at < len(block) else None
        stands_alone = not others and (follower is None or bool(follower.above))
        if not keep_comments and (stands_alone or _ABOUT_THE_CLUSTER.search(" ".join(above[own:]))):
            above = above[:own]
        if not keep_comments and not others and block is not self.body:
            above = _without_talk_of_machinery(above)
        if others and keep_comments:
            others[0].head.beside = others[0].head.beside or statement.head.beside
        if follower:
            is_spaced = follower.above[:1] == [""]
            follower.above = (_without_last_blanks(above) if is_spaced else above) + follower.above
        elif any(above):
            self.insert(block, at, [Statement([Clause([], above=_without_last_blanks(above))])])

    def remove(self, statement: Statement) -> None:
        self.substitute(statement)

    def unwrap(self, statement: Statement, clause: Clause | None = None) -> None:
        """Replaces a compound statement with the body of one of its clauses."""
        body = list((clause or statement.head).body or [])
        for inner in body[:1]:
            inner.is_elif = inner.is_elif and statement.is_elif
        self.substitute(statement, *body)

    def __str__(self) -> str:
        return "\n".join(self.lines(self.body)).strip("\n").replace(STRING_BREAK, "\n") + "\n"

    def lines(self, block: Sequence[Statement], indent: str = "") -> list[str]:
        return [line for statement in block for line in self._lines_of(statement, indent)]

    def _lines_of(self, statement: Statement, indent: str, prefix: str = "") -> list[str]:
        lines = []
        for clause in statement.clauses:
            lines += [line and indent + line for line in clause.above]
            body = clause.body or []
            if clause.parts == ["else:"] and len(body) == 1 and body[0].is_elif:
                lines += self._lines_of(body[0], indent, "el")
            elif clause.parts:
                first, *rest = (self.render(*clause.parts) + clause.beside).split("\n")
                lines += [indent + prefix + first, *(indent + line.removeprefix(clause.indent) for line in rest)]
                if clause.body is not None:
                    deeper = indent + (clause.step or self.step)
                    inner = self.lines(body, deeper)
                    lines += inner if self._opened_with_blank(clause) else dropwhile(lambda line: not line, inner)
                    lines += [] if any(each.head.parts for each in body) else [f"{deeper}pass"]
            prefix = ""
        return lines

    def _opened_with_blank(self, clause: Clause) -> bool:
        header = clause.parts[0]
        return isinstance(header, Stretch) and bool(re.compile(r".*\n[ \t]*\n").match(self.code, header.end))


def _without_last_blanks(lines: list[str]) -> list[str]:
    return lines[: max((at + 1 for at, line in enumerate(lines) if line), default=0)]


def _without_talk_of_machinery(lines: list[str]) -> list[str]:
    paragraphs = [list(group) for _, group in groupby(lines, bool)]
    return [line for each in paragraphs if not _ONLY_MACHINERY.search(" ".join(each)) for line in each]
