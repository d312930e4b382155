"""Each `sess.run`, `.eval()` and `.run()` becomes a call of a tf.function that returns what was fetched."""

import ast

from tfmigrate_sync.convert import feeds
from tfmigrate_sync.convert.arguments import operand, written
from tfmigrate_sync.convert.chains import chains_to, pass_down
from tfmigrate_sync.convert.code import method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import new
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.native import is_native
from tfmigrate_sync.convert.paths import Paths, Unreachable
from tfmigrate_sync.convert.plumbing import INITIALIZERS, LOCAL_INITIALIZERS
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Part

STAGE = Stage.STEPS


def apply(conversion: Conversion) -> None:
    writer = _StepWriter(conversion)
    for fetch in conversion.model.fetches:
        try:
            if fetch.kind == "watched":
                conversion.replace(fetch.wanted, f"lambda {writer.paths.outputs}: ", *writer.paths.of(fetch.wanted))
                conversion.in_steps.update(ast.walk(fetch.wanted))
            elif conversion.model.needs_model(fetch):
                writer.write(fetch)
            else:
                _evaluate_in_place(conversion, fetch)
        except Unreachable as reason:
            conversion.leave(fetch.call, str(reason))
    feeds.name_keys(conversion)


def _evaluate_in_place(conversion: Conversion, fetch: Fetch) -> None:
    """Variables need no function to be read, and plumbing needs nothing at all."""
    code, wanted = conversion.code, fetch.wanted
    source = code.resolved(wanted)
    if isinstance(source, ast.Attribute) and conversion.values.is_a(source.value, "Iterator") and not fetch.feed:
        conversion.replace(fetch.call, ast.unparse(source.value), ".restart()")
    elif code.api(source) == "report_uninitialized_variables":
        _never_wait(conversion, fetch)
    elif conversion.plumbing(wanted) or not conversion.values(wanted):
        _drop(conversion, fetch)
    else:
        if any(tensor.effects for tensor in conversion.values.tensors(wanted)):
            conversion.model.check_runs_everywhere(fetch)
        is_single = conversion.values.is_variable(wanted) or conversion.code.api(fetch.call) == "train.global_step"
        parts = [*operand(wanted), ".numpy()"] if is_single else written(needs("steps.to_numpy"), wanted)
        if isinstance(code.parents[fetch.call], ast.Expr) and fetch.kind == "run":
            parts = [wanted]
        conversion.replace(fetch.node, *["lambda: "] * (fetch.kind == "final"), *parts)


def _never_wait(conversion: Conversion, fetch: Fetch) -> None:
    """Variables have their values from the moment that they are made."""
    statement = conversion.code.statement(fetch.call).node
    if isinstance(statement, ast.While):
        conversion.remove(statement)
    else:
        conversion.replace(fetch.call, needs("np.array"), "([], bytes)")


def _drop(conversion: Conversion, fetch: Fetch) -> None:
    code, fetched = conversion.code, set(conversion.values.tensors(fetch.wanted))
    made_by = {code.api(node) for node in code.nodes if fetched & set(conversion.values.tensors(node))}
    is_late = any(run.after_training and code.at(run.stack[-1]) is fetch.call for run in conversion.facts.runs)
    is_own_initializer = any(tensor.name.endswith("/Assign") for tensor in fetched)
    if is_late and (is_own_initializer or made_by & {*INITIALIZERS, "variables_initializer"}):
        conversion.leave(fetch.call, "this initializes variables again after training has begun")
    elif not fetched and not conversion.plumbing(fetch.wanted):
        conversion.leave(fetch.call, "this never ran, and the source does not say what it fetches")
    elif is_late and made_by & LOCAL_INITIALIZERS and any(name.startswith("metrics.") for name in code.api_names()):
        conversion.replace(fetch.call, needs("metrics.reset"), "()")
    elif isinstance(code.parents[fetch.call], ast.Expr):
        conversion.remove(fetch.call)
    else:
        conversion.replace(fetch.call, "None")


class _StepWriter:
    def __init__(self, conversion: Conversion) -> None:
        self.conversion, self.code, self.model = conversion, conversion.code, conversion.model
        self.paths = Paths(conversion)
        self.written: dict[str, str] = {}  # a step's text -> its name

    def write(self, fetch: Fetch) -> None:
        conversion, model, outputs = self.conversion, self.model, self.paths.outputs
        inputs, passed = feeds.as_arguments(conversion, fetch.feed)
        is_used = fetch.kind == "final" or not isinstance(self.code.parents[fetch.call], ast.Expr)
        returned = self._returned(fetch) if is_used and not conversion.plumbing(fetch.wanted) else []
        if not returned and any(
            isinstance(node, ast.Call) and not method_name(node) for node in ast.walk(fetch.wanted)
        ):
            returned = self.paths.of(fetch.wanted)
        text = self.code.document(fetch.call).render(*returned)
        given = [*(f"{name}={name}" for name in inputs), *(f"{name}=True" for name in model.switches.get(fetch, []))]
        call = f"{outputs} = " * (f"{outputs}." in text) + f"{model.name}({', '.join(given)})"
        is_optional = passed[:1] == ["**"]
        parameters = ", ".join(name + "=None" * is_optional for name in inputs)
        key = "\n".join([parameters, call, text])
        if key not in self.written:
            self.written[key] = name = self._name(fetch)
            body = [new(call), *[conversion.statement_like(fetch.call, "return ", *returned)] * bool(returned)]
            model.add_step(new(f"@{needs('steps.step')}\ndef {name}({parameters}):", body=body, spaced=True))
            conversion.in_steps.update(ast.walk(fetch.wanted))
        name = self._bring_to(fetch, self.written[key])
        if fetch.kind == "final":
            conversion.final_steps[fetch.call] = ["lambda: ", f"{name}(", *passed, ")"] if passed else [name]
        else:
            conversion.replace(fetch.call, f"{name}(", *passed, ")")

    def _returned(self, fetch: Fetch) -> list[Part]:
        """In `_, loss = sess.run([train_op, loss])`, the operation and its `_` both go."""
        conversion, wanted, statement = self.conversion, fetch.wanted, self.code.parents[fetch.call]
        parts = self.paths.of(wanted)
        if parts != [wanted] or not isinstance(wanted, ast.List | ast.Tuple) or not isinstance(statement, ast.Assign):
            return parts
        target = statement.targets[0]
        if fetch.kind != "run" or not isinstance(target, ast.Tuple | ast.List) or len(target.elts) != len(wanted.elts):
            return parts
        pairs = list(zip(target.elts, wanted.elts, strict=True))
        kept = [(name, item) for name, item in pairs if not conversion.plumbing(item) or self.code.uses(name)]
        if not kept:
            conversion.restate(statement, fetch.call)
            return []
        conversion.replace(target, *[part for name, _ in kept for part in (", ", name)][1:])
        return [part for _, item in kept for part in (", ", item)][1:]

    def _name(self, fetch: Fetch) -> str:
        conversion = self.conversion
        nodes = [node for node in ast.walk(fetch.wanted) if isinstance(node, ast.Name | ast.Attribute)]
        labels = {node: getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}
        labels = {node: name for node, name in labels.items() if conversion.values.tensors(node) and is_native(name)}
        operations = [name for node, name in labels.items() if conversion.plumbing(node)]
        if fetch not in self.model.training:
            subject = "final_values" if fetch.kind == "final" else next(iter(labels.values()), "values")
            return conversion.fresh(
                f"{'run' if isinstance(self.code.parents[fetch.call], ast.Expr) else 'compute'}_{subject.lstrip('_')}"
            )
        # The operation is gone, so its name is free, unless it also names something else.
        for name in operations[:1]:
            others = [n for n in self.code.nodes if name in (getattr(n, "id", 0), getattr(n, "name", 0))]
            loads = [node for node in others if not isinstance(getattr(node, "ctx", None), ast.Store)]
            if len(operations) == 1 and all(map(conversion.plumbing, loads)) and name not in self.written.values():
                conversion.names.add(name)
                if not any(isinstance(n, ast.arg) and n.arg == name for n in self.code.nodes):
                    return name
        return conversion.fresh("train_step", "run_training_step")

    def _bring_to(self, fetch: Fetch, name: str) -> str:
        """A step is defined in the host. A function elsewhere gets it as a parameter."""
        host = self.model.host
        chains = chains_to(self.conversion, fetch.call, lambda node: self.code.is_inside(node, host))
        if not chains:
            raise Unreachable("no call leads here from the function that builds the graph")
        return pass_down(self.conversion, dict.fromkeys(chains, name), "None")[fetch.call]
