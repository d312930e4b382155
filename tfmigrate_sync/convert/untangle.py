"""Splits `Trainer(...).train()` in two, so that building the graph and running it are statements of their own."""

import ast
import re
from dataclasses import replace

from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.source.program import Module, Program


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
                    return _with_module(plan, replace(module, text=text))
    return None


def _with_module(plan: Plan, changed: Module) -> Plan:
    def edited(program: Program) -> Program:
        return replace(program, modules=tuple(changed if m.path == changed.path else m for m in program.modules))

    tasks = tuple(replace(task, program=edited(task.program)) for task in plan._tasks)
    return replace(plan, program=edited(plan.program), _tasks=tasks)
