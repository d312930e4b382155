"""Rewrites a few shapes of source into ones that the rules know. Every line keeps its number."""

import ast
import re
from dataclasses import replace

from tfmigrate_sync.convert.code import Code, method_name
from tfmigrate_sync.convert.halves import Cut
from tfmigrate_sync.convert.text import Text
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.plan import Plan


class Tangled(Refusal):
    def __init__(self, location: Location, cut: Cut | None) -> None:
        super().__init__("this call both adds to the graph and runs it; do that in two statements", location)
        self.cut = cut


def untangled(plan: Plan, code: Code, location: Location | None) -> Plan | None:
    """The plan with the statement at `location` split in two, if it is like `Trainer(...).train()`."""
    for node in [node for node in code.nodes if isinstance(node, ast.Expr) and code.location(node) == location]:
        match node.value:
            case ast.Call(
                func=ast.Attribute(value=ast.Call(func=ast.Name(id=kind) | ast.Attribute(attr=kind)) as made)
            ):
                name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind).lower()
                while code.mentions(name):
                    name += "_"
                module, (start, end) = code.module(node), code.document(node).bounds(made)
                if start == code.document(node).bounds(node)[0]:
                    text = f"{module.text[:start]}{name} = {module.text[start:end]}; {name}{module.text[end:]}"
                    return plan.with_module(replace(module, text=text))
    return None


def with_functions_for_lambdas(plan: Plan) -> Plan:
    """Writes `evaluate = lambda tensor: sess.run(tensor)` as a `def`, on the same line, so that it can take a step."""
    for module in plan.program.modules:
        if "lambda" not in module.text:
            continue
        text, edited = Text(module.text), module.text
        for node in sorted(filter(_is_named_run, ast.walk(text.tree)), key=text.bounds, reverse=True):
            (start, end), function = text.bounds(node), vars(node)["value"]
            colon = text.code.rindex(":", start, text.bounds(function.body)[0])
            parameters = module.text[text.bounds(function)[0] + len("lambda") : colon].strip()
            before, after = text.code[:start].rpartition("\n")[2], text.code[end:].partition("\n")[0]
            if not (before + after).strip(" \t#") and text.bounds(function)[1] == end:
                name = ast.unparse(vars(node)["targets"][0])
                edited = f"{edited[:start]}def {name}({parameters}): return {edited[colon + 1 :].lstrip(' ')}"
        plan = plan.with_module(replace(module, text=edited)) if edited != module.text else plan
    return plan


def _is_named_run(node: ast.AST) -> bool:
    match node:
        case ast.Assign(targets=[ast.Name()], value=ast.Lambda(body=body)):
            return any(method_name(each) in ("run", "eval", "placeholder") for each in ast.walk(body))
    return False
