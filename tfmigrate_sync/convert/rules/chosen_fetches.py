"""Where a script chooses its fetches as it goes, it now chooses among their names, and passes those to the step."""

import ast
import json
import re
from dataclasses import replace
from itertools import groupby

from tfmigrate_sync.convert.callers import additions
from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.paths import Unreachable
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.value_parts import leaves, order
from tfmigrate_sync.record.facts import Entries, Items, Plain, Tensor, Value, Variable

STAGE = Stage.CHOICES


def apply(conversion: Conversion) -> None:
    model = conversion.model
    groups = {call: list(group) for call, group in groupby(model.fetches, lambda fetch: fetch.call)}
    runs = {call: group for call, group in groups.items() if group[0].kind == "run"}
    undecided = [
        c for c, group in runs.items() if any(model.needs_model(f) and not conversion.paths.is_fixed(f) for f in group)
    ]
    sources = {call: found for call in undecided if (found := _sources(conversion, runs[call][0]))}
    # Another call that reads the same list now finds names in it too.
    bindings = {each for found in sources.values() for each in found.bindings}
    for call in [call for call in runs if bindings and call not in sources]:
        if (found := _sources(conversion, runs[call][0])) and found.bindings & bindings:
            sources[call] = found
    names = _Names(conversion)
    for call, found in sources.items():
        first = runs[call][0]
        keys = tuple(frozenset().union(*each) for each in zip(*(fetch.keys for fetch in runs[call]), strict=True))
        groups[call] = [
            replace(first, wanted=node, via=(), values=frozenset([value]), keys=keys, doubts=frozenset(), choice=name)
            for node, is_opened in found.tensors.items()
            for name, value in names.put_in_place(node, is_opened).items()
        ]
        conversion.chosen[call] = first.wanted
        conversion.kept |= found.carriers
    model.fetches = [fetch for group in groups.values() for fetch in group]


def _sources(conversion: Conversion, fetch: Fetch) -> "_Sources | None":
    """None if they cannot be followed. The call is then listed, with the reason that a step has."""
    try:
        found = _Sources(conversion)
        found.follow(fetch.wanted)
        return found if found.tensors else None
    except Unreachable:
        return None


class _Sources:
    """Follows a fetch back, through the lists, dicts and names that carry it, to the tensors that it may hold."""

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.values, self.model = (
            conversion,
            conversion.code,
            conversion.values,
            conversion.model,
        )
        self.carriers: set[ast.AST] = set()
        self.bindings: set[ast.AST] = set()
        self.tensors: dict[ast.expr, bool] = {}  # -> whether it is a container that the script takes apart

    def follow(self, node: ast.expr, is_opened: bool = False) -> None:
        if node in self.carriers or literal(node) is None:
            return
        parts = self._parts(node)
        if parts is None:
            self._end_at(node, is_opened)
            return
        self.carriers.add(node)
        for part, opens in parts:
            self.follow(part, opens or (is_opened and isinstance(node, ast.Name | ast.IfExp)))

    def _parts(self, node: ast.expr) -> list[tuple[ast.expr, bool]] | None:
        """What an expression takes its tensors from, each with whether it takes that apart."""
        match node:
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [(item, False) for item in items]
            case ast.Dict(keys=keys, values=items):
                return [(item, key is None) for key, item in zip(keys, items, strict=True)]
            case ast.IfExp(body=body, orelse=orelse):
                return [(body, False), (orelse, False)]
            case ast.Starred(value=inner):
                return [(inner, True)]
            case ast.BinOp(left=left, op=ast.Add(), right=right) if self._is_container(left):
                return [(left, True), (right, True)]
            case ast.BinOp(left=left, op=ast.Mult()) if self._is_container(left):
                return [(left, True)]
            case ast.Subscript(value=base) if self._is_container(base) and not self._is_one_thing(node):
                return [(base, True)]
            case ast.Call(func=ast.Name(id="dict" | "list" | "tuple"), args=items, keywords=named):
                return [*((item, True) for item in items), *((each.value, not each.arg) for each in named)]
            case ast.Call(func=ast.Attribute(value=base, attr="copy" | "values")) if self._is_container(base):
                return [(base, True)]
            case ast.Name():
                return self._bound(node)
        return None

    def _is_container(self, node: ast.expr) -> bool:
        return any(isinstance(value, Items | Entries) for value in self.values(node))

    def _is_one_thing(self, node: ast.Subscript) -> bool:
        """A fixed item of something that the model made."""
        is_carried = isinstance(node.value, ast.Name) and not self._is_models(node.value)
        return literal(node.slice) is not ... and not is_carried

    def _is_models(self, name: ast.Name) -> bool:
        definitions = self.code.definitions(name)
        is_imported = any(isinstance(each, ast.alias) for each in definitions)
        return not definitions or is_imported or all(each in self.model.traced for each in definitions)

    def _bound(self, name: ast.Name) -> list[tuple[ast.expr, bool]] | None:
        code, shown = self.code, self.model.shown_at_first
        definitions = [each for each in code.definitions(name) if each in shown]
        added = [each for target in definitions for each in additions(self.conversion, target)]
        if self._is_models(name) or all(isinstance(value, Variable) for value in self.values(name)):
            if not self.model.traced.issuperset(added):
                raise Unreachable
            return None
        self.bindings.update(definitions)
        self.carriers.update(use for target in definitions for use in code.uses(target))
        self.carriers.update(vars(each)["value"] for each in added if isinstance(each, ast.Expr))
        return [*(part for target in definitions for part in self._given_to(target)), *map(self._added_by, added)]

    def _given_to(self, target: ast.AST) -> list[tuple[ast.expr, bool]]:
        code, parent = self.code, self.code.parents[target]
        if target in self.model.traced:
            raise Unreachable
        if source := code.assigned(target):
            return [(source, False)]
        if isinstance(target, ast.arg) and (given := self.values.calls.given_for(target)):
            return [(each, False) for each in given if each in self.model.shown_at_first]
        if isinstance(parent, ast.AugAssign):
            earlier = [each for each in code.mentions(vars(target)["id"]) if code.scope(each) is code.scope(target)]
            return [(parent.value, True), *((source, True) for each in earlier if (source := code.assigned(each)))]
        if isinstance(parent, ast.For | ast.comprehension):
            return [(parent.iter, True)]
        loop = code.parents[parent]
        if isinstance(parent, ast.Tuple) and isinstance(loop, ast.For | ast.comprehension):
            return self._column(loop.iter, parent.elts.index(target))  # type: ignore[arg-type]
        raise Unreachable

    def _column(self, rows: ast.expr, at: int) -> list[tuple[ast.expr, bool]]:
        """What the target at one position of `for a, b in rows` gets."""
        match self.code.resolved(rows) if self.code.resolved(rows) not in self.model.traced else None:
            case ast.Call(func=ast.Name(id="zip"), args=columns):
                return [(columns[at], True)]
            case ast.Call(func=ast.Name(id="enumerate"), args=[column, *_]):
                return [(column, True)]
            case ast.Call() as call if method_name(call) == "items" and at == 1:
                return [(receiver(call), True)]
            case ast.List(elts=lines) | ast.Tuple(elts=lines) if all(isinstance(each, ast.Tuple) for each in lines):
                self.carriers.update([rows, *lines])
                return [(vars(each)["elts"][at], False) for each in lines]
        raise Unreachable

    def _added_by(self, statement: ast.stmt) -> tuple[ast.expr, bool]:
        match statement:
            case (
                ast.Assign(value=item)
                | ast.Expr(value=ast.Call(func=ast.Attribute(attr="append" | "insert"), args=[*_, item]))
            ):
                return item, False
            case ast.Expr(value=ast.Call(args=[items], keywords=[])):
                return items, True
            case ast.Expr(value=ast.Call(args=[], keywords=[ast.keyword(arg=str(), value=item)])):
                return item, False
        raise Unreachable

    def _end_at(self, node: ast.expr, is_opened: bool) -> None:
        held = [self.values.looked_up(value) for value in self.values(node)]
        is_graph = held and all(isinstance(leaf, Tensor | Variable) for leaf in leaves(held))
        if not is_graph or len({self.conversion.paths.text(value) for value in sorted(held, key=order)}) > 1:
            raise Unreachable
        made_here = {self.code.at(tensor.origin[-1]) for tensor in self.values.tensors(node) if tensor.origin}
        if any(each in made_here and self.code.api(each) != "no_op" for each in ast.walk(node)):
            raise Unreachable  # a name cannot stand for what is only made when it is fetched
        # Its items are written out, so there must be as many whatever the arguments are.
        if is_opened and not self._has_fixed_items(node):
            raise Unreachable
        self.tensors[node] = is_opened

    def _has_fixed_items(self, node: ast.expr) -> bool:
        stores = [each for each in self.model.traced if isinstance(getattr(each, "ctx", None), ast.Store)]
        label = getattr(node, "attr", None) or getattr(node, "id", None)
        targets = [each for each in stores if label in (getattr(each, "attr", ""), getattr(each, "id", ""))]
        are_displays = all(isinstance(self.code.assigned(each), ast.List | ast.Tuple | ast.Dict) for each in targets)
        return len(targets) == 1 and are_displays and not additions(self.conversion, targets[0])


class _Names:
    """Gives each tensor one name, from the author's own text."""

    def __init__(self, conversion: Conversion) -> None:
        self.conversion = conversion
        self.of_values: dict[Value, str] = {}

    def put_in_place(self, node: ast.expr, is_opened: bool) -> dict[str, Value]:
        """Returns the names that now stand where the node did."""
        values = self.conversion.values
        value, found = values.looked_up(min(values(node), key=order)), {}
        label = ast.unparse(node).removeprefix("self.")

        def name(item: Value, *suffix: object) -> str:
            wish = re.sub(r"[^\w.]+", "_", "_".join(map(str, [label, *suffix]))).strip("_")
            while item not in self.of_values and wish in self.of_values.values():
                wish += "_"
            found[self.of_values.setdefault(item, wish)] = item
            return f'"{self.of_values[item]}"'

        def opened(item: Value, *suffix: object) -> str:
            if isinstance(item, Items) and not (suffix and item.fields):
                return "[" + ", ".join(opened(each, *suffix, at) for at, each in enumerate(item.values)) + "]"
            if isinstance(item, Entries):
                keys = [(key.constant if isinstance(key, Plain) else None, each) for key, each in item.pairs]
                return "{" + ", ".join(f"{json.dumps(key)}: {opened(each, *suffix, key)}" for key, each in keys) + "}"
            return name(item, *suffix)

        self.conversion.replace(node, opened(value) if is_opened else name(value))
        return found
