"""When plumbing goes from a list, a tuple or a dict, keeps everything that reads the rest pointing at the same items."""

import ast

from tfmigrate_sync.convert.code import literal
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.record.facts import Entries, Items, Value


class Gaps:
    """A container keeps a None in the gap if anything depends on its positions in a way that cannot be rewritten."""

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.values = conversion, conversion.values
        self.closed: dict[Value, set[int]] = {}  # a container -> the positions that went
        self.fixed = {value for fetch in conversion.model.fetches for value in self.values(fetch.wanted)}
        for node in conversion.shown():
            if isinstance(node, ast.Subscript) and _constant_index(node.slice) is None:
                self.fixed |= self.values(node.value)
            elif isinstance(node, ast.Starred):
                self.fixed |= self.values(node.value)
        # A path to an output is already written, with the positions that it found.
        self.fixed |= {value for root in conversion.pinned for value in self.values(root)}

    def can_close(self, container: ast.AST, item: ast.expr) -> bool:
        if not isinstance(container, ast.List | ast.Tuple | ast.Dict) or self.fixed & self.values(container):
            return False
        items = container.values if isinstance(container, ast.Dict) else container.elts
        for value in self.values(container):
            if not isinstance(value, Entries):
                self.closed.setdefault(value, set()).add(items.index(item))
        return True

    def close(self) -> None:
        code = self.conversion.code
        for node in self.conversion.shown():
            is_target = isinstance(node, ast.Tuple | ast.List) and isinstance(node.ctx, ast.Store)
            source = node.value if isinstance(node, ast.Subscript) else code.assigned(node) if is_target else None
            for value in [value for value in self.values(source) if value in self.closed][:1]:
                assert isinstance(value, Items)
                kept = [at for at in range(len(value.values)) if at not in self.closed[value]]
                if isinstance(node, ast.Subscript):
                    self._reindex(node, kept, len(value.values))
                else:
                    for at in self.closed[value]:
                        self.conversion.drop(vars(node)["elts"][at])

    def _reindex(self, node: ast.Subscript, kept: list[int], size: int) -> None:
        index = _constant_index(node.slice)
        if isinstance(index, int) and index % size in kept:
            self.conversion.replace(node.slice, str(kept.index(index % size) - len(kept) * (index < 0)))
        elif isinstance(index, slice):
            start, stop = (sum(at < end for at in kept) for end in index.indices(size)[:2])
            is_whole = (start, stop) == (0, len(kept))
            bounds = f"[{start or ''}:{stop if stop < len(kept) else ''}]"
            self.conversion.replace(node, node.value, "" if is_whole else bounds)


def _constant_index(node: ast.expr) -> object:
    if not isinstance(node, ast.Slice):
        return None if literal(node) is ... else literal(node)
    bounds = [literal(bound) if bound else None for bound in (node.lower, node.upper)]
    return None if ... in bounds or node.step else slice(*bounds)
