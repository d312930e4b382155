"""Edits to a module's expressions. They nest, and all that they do not touch stays as the author typed it."""

import ast
import io
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise

# Stands for a line break inside a string, which indenting must leave alone.
STRING_BREAK = "\0"
# Stands for the name of a module that has yet to be imported.
MARK = re.compile(r"\b_needs_(\w+?)__\b")


@dataclass(frozen=True)
class Stretch:
    """Part of a node's text, such as the header of a compound statement."""

    node: ast.AST
    start: int
    end: int


Part = str | ast.AST | Stretch


def joined(items: Iterable[Part | list[Part]], separator: str = ", ") -> list[Part]:
    """The parts of the items, with a separator between each two."""
    return [part for item in items for part in [separator, *(item if isinstance(item, list) else [item])]][1:]


def with_item(item: ast.withitem) -> list[Part]:
    return [item.context_expr, " as ", item.optional_vars] if item.optional_vars else [item.context_expr]


class Text:
    def __init__(self, source: str) -> None:
        self.tree = ast.parse(source)
        self.parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self._lines = source.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        self.source, self.code = self._mask(source)
        self._replacements: dict[ast.AST, list[tuple[Part, ...]]] = defaultdict(list)
        self._dropped: set[ast.AST] = set()
        self._added: dict[ast.AST, list[tuple[Part, ...]]] = defaultdict(list)
        self._keywords: dict[ast.AST, str] = {}
        self._vacated: dict[ast.AST, tuple[Part, ...]] = {}
        self._wrappers: dict[ast.AST, tuple[str, str]] = {}
        self._children = cache(lambda node: list(_placed_children(node)))
        self._untouched = cache(lambda node: list(self._with_descendants(node)))
        self._edited: set[ast.AST] = set()

    def _mask(self, source: str) -> tuple[str, str]:
        """The source with line breaks in strings protected, and the same with strings and comments blanked."""
        protected, code = list(source), list(source)
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            kind = tokenize.tok_name[token.type]
            if kind in ("STRING", "FSTRING_MIDDLE", "COMMENT"):
                start, end = (self._starts[line - 1] + column for line, column in (token.start, token.end))
                code[start:end] = ("#" if kind == "COMMENT" else "s") * (end - start)
                protected[start:end] = source[start:end].replace("\n", STRING_BREAK)
        return "".join(protected), "".join(code)

    def bounds(self, node: ast.AST) -> tuple[int, int]:
        def offset(line: int, byte: int) -> int:  # `ast` counts columns in bytes
            return self._starts[line - 1] + len(self._lines[line - 1].encode()[:byte].decode(errors="ignore"))

        place = vars(node)
        return offset(place["lineno"], place["col_offset"]), offset(place["end_lineno"], place["end_col_offset"])

    def replace(self, node: ast.AST, *parts: Part) -> None:
        """Among the parts, `node` itself stands for its text before this edit."""
        self._replacements[node].append(parts)
        self._touch(node)

    def name_argument(self, argument: ast.AST, keyword: str) -> None:
        """Passes a positional argument by keyword, whatever else becomes of it."""
        self._keywords[argument] = f"{keyword}="
        self._touch(argument)

    def vacate(self, node: ast.AST, *filler: Part) -> None:
        """Fills the place that a node had. Wherever else it is now a part, it keeps its text."""
        self._vacated[node] = filler
        self._touch(node)

    def wrap(self, node: ast.AST, before: str, after: str) -> None:
        """Puts text around a node's value, also when it is rewritten later."""
        self._wrappers[node] = before, after
        self._touch(node)

    def drop(self, item: ast.AST) -> None:
        """Removes an argument, a parameter, an element or a dict's value, with its comma."""
        self._dropped.add(item)
        self._touch(item)

    def add(self, container: ast.Call | ast.FunctionDef, *parts: Part) -> None:
        """Adds an argument or a parameter after the others, but before `**keywords`."""
        self._added[container].append(parts)
        self._touch(container)

    def is_replaced(self, node: ast.AST) -> bool:
        return bool(self._replacements.get(node))

    def is_dropped(self, node: ast.AST) -> bool:
        return node in self._dropped

    def _touch(self, node: ast.AST) -> None:
        while node not in self._edited:
            self._edited.add(node)
            node = self.parents.get(node, node)

    def render(self, *parts: Part) -> str:
        return "".join(self._render(part) for part in parts)

    def _render(self, part: Part, version: int | None = None) -> str:
        if isinstance(part, str):
            return part
        if isinstance(part, Stretch):
            return self._own_text(part.node, part.start, part.end)
        if earlier := self._replacements.get(part, [])[:version]:
            text = "".join(self._render(each, len(earlier) - 1 if each is part else None) for each in earlier[-1])
            if part in earlier[-1]:
                return text
        else:
            text = self._own_text(part, *self.bounds(part))
            text = self._realigned(part, text) if isinstance(part, ast.Call) and part.func in self._edited else text
        before, after = self._wrappers.get(part, ("", ""))
        return before + text + after

    def _realigned(self, call: ast.Call, text: str) -> str:
        """Arguments that lined up with the opening bracket follow it when the function's name changes."""
        start, end = self.bounds(call.func)
        column = end - self.source.rfind("\n", 0, end)
        growth = len(MARK.sub(r"\1", self._render(call.func))) - (end - start)
        return re.sub(rf"\n {{{column}}}(?=\S)", "\n" + " " * (column + growth), text)

    def _own_text(self, node: ast.AST, start: int, end: int) -> str:
        if node not in self._edited:
            return self.source[start:end]
        children = [child for child in self._children(node) if start <= self.bounds(child)[0] < end]
        if node not in self._added and self._dropped.isdisjoint(children):
            return self._splice(children, start, end)
        if isinstance(node, ast.Tuple):
            kept = [self._in_place(item) for item in node.elts if item not in self._dropped]
            text = ", ".join(kept) + "," * (len(kept) == 1)
            is_bare = kept and self.bounds(node.elts[0])[0] == start
            return text if is_bare else f"({text})"
        after = self.bounds(node.func)[1] if isinstance(node, ast.Call) else start
        if isinstance(node, ast.FunctionDef):
            after = self.code.index("def", max([start, *(self.bounds(each)[1] for each in node.decorator_list)]))
        opening = min(found for bracket in "([{" if (found := self.code.find(bracket, after, end)) >= 0)
        cuts = self._commas(opening)
        return (
            self._splice(children, start, opening + 1)
            + self._items(node, children, cuts)
            + self._splice(children, cuts[-1], end)
        )

    def _commas(self, opening: int) -> list[int]:
        """Where a bracket opens, where its own commas are, and where it closes."""
        cuts, depth = [opening], 0
        for at in range(opening, len(self.code)):
            depth += (self.code[at] in "([{") - (self.code[at] in ")]}")
            if depth == 0:
                return [*cuts, at]
            if depth == 1 and self.code[at] == ",":
                cuts.append(at)
        return cuts

    def _items(self, node: ast.AST, children: list[ast.AST], cuts: list[int]) -> str:
        items, leads, tail = [], [], ""
        for before, end in pairwise(cuts):
            code = self.code[before + 1 : end]
            start, stop = end - len(code.lstrip(" \t\n#")), before + 1 + len(code.rstrip(" \t\n#"))
            if start >= stop:  # after a trailing comma
                tail = "," * (len(cuts) > 2) + self.source[before + 1 : end]
                continue
            leads.append(self.source[before + 1 : start])
            tail = self.source[stop:end]
            if not any(child in self._dropped and start <= self.bounds(child)[0] < stop for child in children):
                items.append((leads[-1], self._splice(children, start, stop)))
        at = len(items) - bool(items and items[-1][1].startswith("**"))
        items[at:at] = [(" ", self.render(*parts)) for parts in self._added.get(node, [])]
        if not items:
            return ""
        items[0] = (leads[0] if leads else "", items[0][1])
        return ",".join(lead + text for lead, text in items) + tail

    def _in_place(self, child: ast.AST) -> str:
        return self._keywords.get(child, "") + self.render(*self._vacated.get(child, [child]))

    def _splice(self, children: list[ast.AST], start: int, end: int) -> str:
        pieces = []
        for child in sorted((child for child in children if child in self._edited), key=self.bounds):
            child_start, child_end = self.bounds(child)
            if start <= child_start < end:
                pieces += [self.source[start:child_start], self._in_place(child)]
                start = child_end
        return "".join([*pieces, self.source[start:end]])

    def visible(self, *parts: Part) -> Iterator[ast.AST]:
        """The original nodes that these parts still show, outermost first."""
        for part in parts:
            if not isinstance(part, str):
                yield from self._visible(part)

    def _visible(self, part: ast.AST | Stretch, version: int | None = None) -> Iterator[ast.AST]:
        if isinstance(part, ast.AST) and (earlier := self._replacements.get(part, [])[:version]):
            for each in earlier[-1]:
                yield from self._visible(part, len(earlier) - 1) if each is part else self.visible(each)
            return
        if isinstance(part, ast.AST) and part not in self._edited:
            yield from self._untouched(part)
        else:
            yield from self._with_descendants(part)

    def _with_descendants(self, part: ast.AST | Stretch) -> Iterator[ast.AST]:
        node = part.node if isinstance(part, Stretch) else part
        yield node
        for child in self._children(node):
            is_inside = not isinstance(part, Stretch) or part.start <= self.bounds(child)[0] < part.end
            if is_inside and child not in self._dropped:
                yield from self.visible(*self._vacated.get(child, [child]))
        for parts in self._added.get(node, []):
            yield from self.visible(*parts)


def _placed_children(node: ast.AST) -> Iterator[ast.AST]:
    """The nearest descendants that have a place of their own in the source."""
    for child in ast.iter_child_nodes(node):
        if hasattr(child, "lineno") and not isinstance(node, ast.JoinedStr):
            yield child
        else:
            yield from _placed_children(child)
