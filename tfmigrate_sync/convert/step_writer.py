"""Writes the tf.function that computes what a session call fetched, and the call of it."""

import ast
import re

from tfmigrate_sync.convert import feeds
from tfmigrate_sync.convert.chains import Chain, chains_to, pass_down
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.native import is_native
from tfmigrate_sync.convert.paths import Paths, Unreachable
from tfmigrate_sync.convert.text import Part, joined
from tfmigrate_sync.convert.values import bind, order
from tfmigrate_sync.record.facts import Items, Tensor, Variable


class StepWriter:
    """Its methods take all the fetches of one call."""

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.model = conversion, conversion.code, conversion.model
        self.paths = Paths(conversion)
        self.declarations: set[str] = set()
        self.written: dict[str, str] = {}  # a step's text -> its name

    def watch(self, fetches: list[Fetch]) -> None:
        fetch, *others = fetches
        if others:
            raise Unreachable("this hook watches different tensors at different times")
        self.conversion.replace(fetch.wanted, f"lambda {self.paths.outputs}: ", *self.paths.of(fetch))
        self.model.in_steps.update(ast.walk(fetch.wanted))

    def write(self, fetches: list[Fetch]) -> None:
        conversion, first = self.conversion, fetches[0]
        inputs = [feeds.written_out(conversion, fetch) for fetch in fetches]
        passed: list[Part] = []
        if None not in inputs:
            keywords = inputs[0] or []
            values = first.feed.values if isinstance(first.feed, ast.Dict) else []
            passed = joined([f"{keyword}=", value] for keyword, value in zip(keywords, values, strict=True))
            parameters = ", ".join(keywords)
        elif first.feed:
            keywords = feeds.possible_inputs(conversion, first.feed)
            inputs, passed = [keywords for _ in fetches], ["**", first.feed]
            parameters = ", ".join(f"{keyword}=None" for keyword in keywords)
        steps = {}
        for fetch, names in zip(fetches, inputs, strict=True):
            given = [f"{name}={keyword}" for name, keyword in zip(names or [], keywords, strict=True)]
            steps[fetch] = self._define(fetch, parameters, given)
        name = self._bring(steps)
        if first.kind == "final":
            conversion.final_steps[first.call] = ["lambda: ", f"{name}(", *passed, ")"] if passed else [name]
        else:
            conversion.replace(first.call, f"{name}(", *passed, ")")

    def _define(self, fetch: Fetch, parameters: str, given: list[str]) -> str:
        conversion, model, outputs = self.conversion, self.model, self.paths.outputs
        is_used = fetch.kind == "final" or not isinstance(self.code.parents[fetch.call], ast.Expr)
        returned = self._returned(fetch) if is_used and not conversion.plumbing(fetch.wanted) else []
        if is_used and conversion.plumbing(fetch.wanted) and self._is_read(self.code.parents[fetch.call]):
            returned = self._value_of_update(fetch)
        if not returned:
            self.paths.check(fetch)
            methods = [method_name(node) for node in ast.walk(fetch.wanted) if isinstance(node, ast.Call)]
            if any(
                not name or name.startswith(("assign", "scatter")) for name in methods
            ):  # they still have work to do
                returned = self.paths.of(fetch)
        text = self.code.document(fetch.call).render(*returned)
        switches = [f"{name}=True" for name in model.switches.get(fetch, [])]
        call = f"{outputs} = " * (f"{outputs}." in text) + f"{model.name}({', '.join([*given, *switches])})"
        key = "\n".join([parameters, call, text])
        if key not in self.written:
            self.written[key] = name = self._name(fetch, text)
            body = [new(call), *[conversion.statement_like(fetch.call, "return ", *returned)] * bool(returned)]
            model.add_step(new(f"@{needs('steps.step')}\ndef {name}({parameters}):", body=body, spaced=True))
            model.in_steps.update(ast.walk(fetch.wanted))
        return self.written[key]

    def _is_read(self, holder: ast.AST) -> bool:
        targets = holder.targets if isinstance(holder, ast.Assign) else []
        return not targets or any(not isinstance(each, ast.Name) or self.code.uses(each) for each in targets)

    def _value_of_update(self, fetch: Fetch) -> list[Part]:
        """A synchronous train op gave the number of the next step."""
        code, values = self.code, self.conversion.values
        tensors = [value for value in fetch.values if isinstance(value, Tensor) and value.dtype and value.origin]
        calls = {code.at(tensor.origin[-1]) for tensor in tensors}
        given = [bind(call, ["", "global_step"]).get("global_step") for call in calls if isinstance(call, ast.Call)]
        counters = [value for node in given for value in values(node) if isinstance(value, Variable)]
        if len(counters) == 1 and not any(each.sums for each in self.conversion.facts.aggregations):
            return [f"{self.paths.text(counters[0])} + 1"]
        if tensors:
            self.conversion.note(fetch.call, "this gave the value of the train op, and now gives None")
        return []

    def _returned(self, fetch: Fetch) -> list[Part]:
        """In `_, loss = sess.run([train_op, loss])`, the operation and its `_` both go."""
        conversion, wanted, statement = self.conversion, fetch.wanted, self.code.parents[fetch.call]
        parts = self.paths.of(fetch)
        if (
            fetch in self.model.training
            and isinstance(statement, ast.Call)
            and any(tensor.dtype and conversion.plumbing.is_gone(tensor) for tensor in fetch.tensors)
        ):
            conversion.note(fetch.call, "the train op's place in this result now holds None, not the step")
        if not isinstance(wanted, ast.List | ast.Tuple) or not isinstance(statement, ast.Assign):
            return parts
        target = statement.targets[0]
        if fetch.kind != "run" or not isinstance(target, ast.Tuple | ast.List) or len(target.elts) != len(wanted.elts):
            return parts
        items: list[Part] = list(wanted.elts)
        if parts != [wanted]:
            value = min(fetch.values, key=order)
            if fetch.via or not isinstance(value, Items) or len(value.values) != len(items):
                return parts
            items = list(map(self.paths.text, value.values))
        triples = zip(target.elts, wanted.elts, items, strict=True)
        kept = [(name, item) for name, old, item in triples if not conversion.plumbing(old) or self.code.uses(name)]
        if not kept:
            conversion.restate(statement, fetch.call)
            return []
        conversion.replace(target, *joined(name for name, _ in kept))
        return joined(item for _, item in kept)

    def _name(self, fetch: Fetch, returned: str) -> str:
        conversion = self.conversion
        nodes = [node for node in ast.walk(fetch.wanted) if isinstance(node, ast.Name | ast.Attribute)]
        labels = {node: getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}
        labels = {node: name for node, name in labels.items() if conversion.values.tensors(node) and is_native(name)}
        if fetch not in self.model.training:
            is_indirect = fetch.via or not labels or isinstance(fetch.wanted, ast.Subscript)
            found = (
                re.findall(r"([a-zA-Z]\w*)[^a-zA-Z]*$", returned.partition(",")[0]) if is_indirect else labels.values()
            )
            subject = "final_values" if fetch.kind == "final" else next(iter(found), "values")
            verb = "run" if isinstance(self.code.parents[fetch.call], ast.Expr) else "compute"
            return conversion.fresh(f"{verb}_{subject.lstrip('_')}")
        operations = [name for node, name in labels.items() if conversion.plumbing(node)]
        if len(operations) == 1 and self._is_free(operations[0]):
            conversion.names.add(operations[0])
            return operations[0]
        return conversion.fresh("train_step", "run_training_step")

    def _is_free(self, name: str) -> bool:
        """The operation is gone, so its name is free, unless it also names something else."""
        others = [node for node in self.code.mentions(name) if not isinstance(getattr(node, "ctx", None), ast.Store)]
        # One that is unpacked or passed on may stay behind, as a None.
        stays = any(not self.code.assigned(node) for node in self.code.mentions(name) if node not in others)
        is_plain = all(self.conversion.plumbing(node) or isinstance(node, ast.keyword) for node in others)
        return is_plain and not (stays and self.conversion.pinned) and name not in self.written.values()

    def _bring(self, steps: dict[Fetch, str]) -> str:
        """A step is defined in the host. A function elsewhere gets it as a parameter."""
        code, host, call = self.code, self.model.host, next(iter(steps)).call
        is_shared = len(set(steps.values())) == 1

        def is_in_host(node: ast.AST) -> bool:
            return code.is_inside(node, host) if is_shared else code.scope(node) is host

        chains = chains_to(self.conversion, call, lambda n: is_in_host(n) or isinstance(code.scope(n), ast.Module))
        if not all(is_in_host(chain[0]) for chain in chains):
            if not is_shared:
                raise Unreachable("this fetches different things, and not from the function that builds the graph")
            return self._publish(next(iter(steps.values())), call)

        given: dict[Chain, str] = {}
        for chain in chains:
            fitting = {name for fetch, name in steps.items() if _end_alike(fetch.via, chain[:-1])}
            if len(fitting) != 1:
                raise Unreachable("this one call fetches different things at different times")
            given[chain] = fitting.pop()
        if not given:
            raise Unreachable("no call leads here from the function that builds the graph")
        return pass_down(self.conversion, given, "None", "" if is_shared else "compute")[call]

    def _publish(self, name: str, call: ast.Call) -> str:
        """Keeps a step for use after the host has returned: on its object if it is a method, else as a global."""
        code, model = self.code, self.model
        host, user = model.host, code.scope(call)
        owner = code.parents.get(host)
        if isinstance(owner, ast.ClassDef) and code.parents.get(user) is owner:
            objects = [
                each.args.args[0].arg for each in (host, user) if isinstance(each, ast.FunctionDef) and each.args.args
            ]
            if len(objects) == 2 and not any(getattr(node, "attr", "") == name for node in code.nodes):
                self._declare(model.anchor, f"{objects[0]}.{name} = {name}")
                return f"{objects[1]}.{name}"
        if code.module(call) is not code.module(host) or code.mentions(name):
            raise Unreachable("this runs the graph after the function that builds it has returned")
        self._declare(code.statement(host).body[ast.get_docstring(host) is not None], f"global {name}")
        return name

    def _declare(self, before: Statement, line: str) -> None:
        if line not in self.declarations:
            self.declarations.add(line)
            declaration = new(line, spaced=before is self.model.anchor)
            self.model.document.insert_before(before, declaration)
            declaration.in_model = False


def _end_alike(first: Chain, second: Chain) -> bool:
    return all(one is other for one, other in zip(reversed(first), reversed(second), strict=False))
