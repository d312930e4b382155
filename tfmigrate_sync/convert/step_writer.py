"""Writes the tf.function that computes what a session call fetched, and the call of it."""

import ast
import re
from collections import defaultdict
from itertools import compress

from tfmigrate_sync.convert import feeds
from tfmigrate_sync.convert.chains import Chain, chains_to, pass_down
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.native import is_native
from tfmigrate_sync.convert.paths import Unreachable
from tfmigrate_sync.convert.step_kinds import decorators
from tfmigrate_sync.convert.text import Part, joined
from tfmigrate_sync.convert.value_parts import order
from tfmigrate_sync.record.facts import OWN, Items


class StepWriter:
    """Its methods take all the fetches of one call."""

    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.model = conversion, conversion.code, conversion.model
        self.paths = conversion.paths
        keys = [key for feed in feeds.of_hooks(conversion) for key in feeds.keys_of(conversion, feed)]
        self.fed_by_hooks = sorted({name for key in keys if (name := feeds.name_of(conversion, [key]))})
        self.declarations: set[str] = set()
        self.written: dict[str, str] = {}  # a step's text -> its name

    def watch(self, fetches: list[Fetch]) -> None:
        fetch, *others = fetches
        if others:
            raise Unreachable("this hook watches different tensors at different times")
        is_beside = self.code.is_inside(fetch.call, self.model.host) or isinstance(self.model.host, ast.Module)
        is_beside = is_beside and self.code.module(fetch.call) is self.code.module(self.model.host)
        parts = self.paths.of(fetch) if is_beside else self.paths.from_afar(fetch)
        self.conversion.replace(fetch.wanted, f"lambda {self.paths.outputs}: ", *parts)
        self.model.in_steps.update(ast.walk(fetch.wanted))

    def write(self, fetches: list[Fetch]) -> None:
        conversion, first = self.conversion, fetches[0]
        passed, parameters, given = self._inputs(fetches)
        if first.choice:
            passed = joined([conversion.chosen[first.call], *[passed] * bool(passed)])
            steps = {first: self._define_choice(fetches, parameters, given[first])}
        else:
            steps = {fetch: self._define(fetch, parameters, given[fetch]) for fetch in fetches}
        name = self._bring(steps)
        if first.kind == "final":
            conversion.final_steps[first.call] = ["lambda: ", f"{name}(", *passed, ")"] if passed else [name]
        else:
            conversion.replace(first.call, f"{name}(", *passed, ")")

    def _inputs(self, fetches: list[Fetch]) -> tuple[list[Part], list[str], dict[Fetch, list[str]]]:
        """The arguments of the call, the parameters of its steps, and what each of those passes to the model."""
        conversion, feed = self.conversion, fetches[0].feed
        inputs = {fetch: names for fetch in fetches if (names := feeds.written_out(conversion, fetch)) is not None}
        if not feed or inputs.keys() == set(fetches):
            keywords, values = inputs[fetches[0]], feed.values if isinstance(feed, ast.Dict) else []
            passed = joined([f"{keyword}=", value] for keyword, value in zip(keywords, values, strict=True))
            hooked = [name for name in self.fed_by_hooks if name not in keywords]
            given = {f: list(map("{}={}".format, names + hooked, keywords + hooked)) for f, names in inputs.items()}
            return passed, [*keywords, *(f"{name}=None" for name in hooked)], given
        keywords, more = feeds.possible_inputs(conversion, feed), [self.model.more_inputs] * bool(self.model.numbered)
        parameters = [*(f"{keyword}=None" for keyword in keywords), *(f"**{name}" for name in more)]
        handed_on = [f"{name}={name}" for name in [*keywords, *more]]
        return feeds.unpacked(conversion, feed), parameters, dict.fromkeys(fetches, handed_on)

    def _define(self, fetch: Fetch, parameters: list[str], given: list[str]) -> str:
        conversion, model = self.conversion, self.model
        is_used = fetch.kind == "final" or not isinstance(self.code.parents[fetch.call], ast.Expr)
        is_gone = conversion.plumbing(fetch.wanted)
        returned = self._returned(fetch) if is_used and (not is_gone or self._is_read(fetch)) else []
        if not returned:
            self.paths.check(fetch)
            methods = [method_name(node) for node in ast.walk(fetch.wanted) if isinstance(node, ast.Call)]
            has_work = any(not name or name.startswith(("assign", "scatter")) for name in methods)
            returned = self.paths.of(fetch) if has_work else []
        model.in_steps.update(ast.walk(fetch.wanted))
        switches = [f"{name}=True" for name in model.switches.get(fetch, [])]
        return self._add(fetch, decorators(conversion, [fetch], given), parameters, [*given, *switches], returned)

    def _define_choice(self, fetches: list[Fetch], parameters: list[str], given: list[str]) -> str:
        entries = {fetch.choice: self.paths.text(min(fetch.values, key=order), gives_step=True) for fetch in fetches}
        is_taken = re.search(r"\bwanted\b", " ".join([*parameters, *entries.values()]))
        wanted = self.conversion.fresh("wanted") if is_taken else "wanted"
        tests: dict[str, dict[str, None]] = defaultdict(dict)
        for fetch in fetches:
            for switch in self.model.switches.get(fetch, []):
                tests[switch][f'"{fetch.choice}" in {wanted}'] = None
        switches = [f"{switch}={' or '.join(its_tests)}" for switch, its_tests in tests.items()]
        table = "{" + ", ".join(f'"{name}": {text}' for name, text in entries.items()) + "}"
        main = next((fetch for fetch in fetches if fetch in self.model.training), fetches[0])
        above = decorators(self.conversion, fetches, given)
        return self._add(main, above, [wanted, *parameters], [*given, *switches], [table])

    def _add(
        self, fetch: Fetch, above: list[str], parameters: list[str], passed: list[str], returned: list[Part]
    ) -> str:
        """Defines a step, unless there is one just like it, and returns its name."""
        outputs, text = self.paths.outputs, self.code.document(fetch.call).render(*returned)
        call = f"{outputs} = " * (f"{outputs}." in text) + f"{self.model.name}({', '.join(passed)})"
        key = "\n".join([*above, *parameters, call, text])
        if key not in self.written:
            self.written[key] = name = self._name(fetch, text)
            body = [new(call), *[self.conversion.statement_like(fetch.call, "return ", *returned)] * bool(returned)]
            header = "".join(f"@{needs(each)}\n" for each in above) + f"def {name}({', '.join(parameters)}):"
            self.model.add_step(new(header, body=body, spaced=True))
        return self.written[key]

    def _is_read(self, fetch: Fetch) -> bool:
        """Whether the script looks at what an operation gave. Only a synchronous train op gave anything."""
        holder = self.code.parents[fetch.call]
        targets = holder.targets if isinstance(holder, ast.Assign) else []
        names = [name for target in targets for name in getattr(target, "elts", [target])]
        is_read = not targets or any(not isinstance(each, ast.Name) or self.code.uses(each) for each in names)
        return (is_read and any(tensor.dtype for tensor in fetch.tensors)) or names != targets

    def _returned(self, fetch: Fetch) -> list[Part]:
        """In `_, loss = sess.run([train_op, loss])`, the operation and its `_` both go."""
        conversion, wanted, statement = self.conversion, fetch.wanted, self.code.parents[fetch.call]
        target = statement.targets[0] if isinstance(statement, ast.Assign) and fetch.kind == "run" else None
        names, olds = getattr(target, "elts", []), getattr(wanted, "elts", [])
        if not target or not names or len(names) != len(olds):
            return self.paths.of(fetch, gives_step=True)
        is_kept = [
            not conversion.plumbing(old) or bool(self.code.uses(name)) for name, old in zip(names, olds, strict=True)
        ]
        gives_step = any(map(conversion.plumbing, compress(olds, is_kept)))
        parts = self.paths.of(fetch, gives_step)
        items: list[Part] = list(olds)
        if parts != [wanted]:
            value = min(fetch.values, key=order)
            if fetch.via or not isinstance(value, Items) or len(value.values) != len(items):
                return parts
            items = [self.paths.text(item, gives_step) for item in value.values]
        if not any(is_kept):
            conversion.restate(statement, fetch.call)
            return []
        conversion.replace(target, *joined(compress(names, is_kept)))
        return joined(compress(items, is_kept))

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
            subject = "final_values" if fetch.kind == "final" else next(iter([] if fetch.choice else found), "values")
            verb = "run" if isinstance(self.code.parents[fetch.call], ast.Expr) else "compute"
            return conversion.fresh(f"{verb}_{subject.lstrip('_')}")
        operations = [name for node, name in labels.items() if conversion.plumbing(node)]
        operations = [name for name in operations if re.search("train|step|update", name) or len(operations) > 1]
        if len(operations) == 1 and not fetch.choice and self._is_free(operations[0]):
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
        if not chains or not all(is_in_host(chain[0]) for chain in chains):
            if not is_shared:
                raise Unreachable("this fetches different things, and not from the function that builds the graph")
            return self._publish(next(iter(steps.values())), call)

        given: dict[Chain, str] = {}
        for chain in chains:
            fitting = {name for fetch, name in steps.items() if _end_alike(fetch.via, chain[:-1])}
            if len(fitting) != 1:
                raise Unreachable("this one call fetches different things at different times")
            given[chain] = fitting.pop()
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
        if (kind := self._class_in_host(user)) and isinstance(user, ast.FunctionDef) and name not in code.attributes:
            self._declare(model.anchor, f"{kind}.{name} = staticmethod({name})")
            return f"{user.args.args[0].arg}.{name}"
        if code.module(call) is not code.module(host) or code.mentions(name) or isinstance(host, ast.Module):
            raise Unreachable("this runs the graph after the function that builds it has returned")
        self._declare(code.statement(host).body[ast.get_docstring(host) is not None], f"global {name}")
        return name

    def _class_in_host(self, method: ast.AST) -> str | None:
        """What the host calls the class of a method, if it makes an object of it."""
        code, owner = self.code, self.code.parents.get(method)
        if not isinstance(owner, ast.ClassDef) or getattr(method, "decorator_list", None):
            return None
        made = [call for call in self.conversion.calls() if self.conversion.values.is_a(call, OWN + owner.name)]
        names = [ast.unparse(call.func) for call in made if code.scope(call) is self.model.host]
        return next((name for name in names if name.rpartition(".")[2] == owner.name), None)

    def _declare(self, before: Statement, line: str) -> None:
        if line not in self.declarations:
            self.declarations.add(line)
            declaration = new(line, spaced=before is self.model.anchor)
            self.model.document.insert_before(before, declaration)
            declaration.in_model = False


def _end_alike(first: Chain, second: Chain) -> bool:
    return all(one is other for one, other in zip(reversed(first), reversed(second), strict=False))
