"""When plumbing goes from a list, a tuple or a dict, keeps what reads the rest pointing at the same items."""

import ast

from tfmigrate_sync.convert.code import constant_index
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.record.facts import Entries, Items, Value


class Gaps:
    """A container keeps a None in the gap if anything depends on its positions in a way that cannot be rewritten."""

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.values = conversion, conversion.values
        self.closed: dict[Value, set[int]] = {}  # a container -> the positions that went
        self.displays: dict[ast.AST, Value] = {}
        self.single: set[Value] = set()  # tuples that are left with one item, which then stands alone
        self.fixed = {value for fetch in conversion.model.fetches for value in self.values(fetch.wanted)}
        for node in conversion.shown():
            if (
                isinstance(
                    node, ast.Starred | ast.Yield
                )  # who unpacks what is yielded, or a thread's `args`, is unknown
                or (isinstance(node, ast.Subscript) and constant_index(node.slice) is None)
                or (isinstance(node, ast.keyword) and node.arg == "args")
            ):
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
                self.displays[container] = value
        return True

    def close(self) -> None:
        code, shown = self.conversion.code, self.conversion.shown()
        held = {value for node in shown if self._is_held_whole(node) for value in self.values(node)}
        for display, value in self.displays.items():
            kept_items = [item for at, item in enumerate(vars(display)["elts"]) if at not in self.closed[value]]
            if not isinstance(display, ast.Tuple) or value in held:
                continue
            if not kept_items and code.parents[display] is code.scope(display).body[-1]:  # a last `return`
                self.conversion.remove(display)
            elif len(kept_items) == 1:
                self.single.update(self.values(display))
                self.conversion.replace(display, kept_items[0])
        for node in shown:
            is_target = isinstance(node, ast.Tuple | ast.List) and isinstance(node.ctx, ast.Store)
            source = node.value if isinstance(node, ast.Subscript) else code.assigned(node) if is_target else None
            for value in [value for value in self.values(source) if value in self.closed][:1]:
                assert isinstance(value, Items)
                kept = [at for at in range(len(value.values)) if at not in self.closed[value]]
                if isinstance(node, ast.Subscript):
                    self._reindex(node, kept, len(value.values))
                elif not kept and isinstance(code.parents[node], ast.Assign) and source:
                    self.conversion.restate(node, source)
                elif len(kept) == 1 and value in self.single:
                    self.conversion.replace(node, vars(node)["elts"][kept[0]])
                else:
                    for at in self.closed[value]:
                        self.conversion.drop(vars(node)["elts"][at])

    def _is_held_whole(self, node: ast.AST) -> bool:
        """As opposed to being returned or unpacked at once."""
        parent = self.conversion.code.parents[node]
        is_unpacked = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Tuple | ast.List)
        is_read = isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store)
        return is_read and not is_unpacked and not isinstance(parent, ast.Return)

    def _reindex(self, node: ast.Subscript, kept: list[int], size: int) -> None:
        index = constant_index(node.slice)
        if isinstance(index, int) and index % size in kept:
            self.conversion.replace(node.slice, str(kept.index(index % size) - len(kept) * (index < 0)))
        elif isinstance(index, slice):
            start, stop = (sum(at < end for at in kept) for end in index.indices(size)[:2])
            is_whole = (start, stop) == (0, len(kept))
            bounds = f"[{start or ''}:{stop if stop < len(kept) else ''}]"
            self.conversion.replace(node, node.value, "" if is_whole else bounds)
