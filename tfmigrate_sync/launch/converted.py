"""Reads the cluster that a conversion to ParameterServerStrategy asks for."""

import ast

from tfmigrate_sync.source.program import Program
from tfmigrate_sync.source.text import dotted_name


def stated_counts(program: Program) -> dict[str, int]:
    """The keywords of `start(ParameterServerStrategy, workers=3, ps=2)`. Empty for any other script."""
    for module in program.modules:
        for node in ast.walk(ast.parse(module.text)) if "ParameterServerStrategy" in module.text else ():
            match node:
                case ast.Call(func=ast.Attribute(attr="start"), args=[strategy], keywords=keywords):
                    if dotted_name(strategy).endswith("ParameterServerStrategy"):
                        given = {each.arg: getattr(each.value, "value", None) for each in keywords}
                        return {name: n for name in ("workers", "ps") if isinstance(n := given.get(name), int)}
    return {}
