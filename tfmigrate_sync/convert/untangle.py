"""Splits `Trainer(...).train()` in two, so that building the graph and running it are statements of their own."""

import ast
import re
from dataclasses import replace

from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.plan import Plan


class Tangled(Refusal):
    def __init__(self, location: Location) -> None:
        super().__init__("this call both adds to the graph and runs it; do that in two statements", location)


def untangled(plan: Plan, code: Code, location: Location | None) -> Plan | None:
    """The plan with the statement at `location` split, if it has that form. Every line keeps its number."""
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
