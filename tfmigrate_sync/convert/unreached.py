"""Removes code that the script never reaches, where it stands in the way of a whole conversion."""

import ast
from collections.abc import Callable

from tfmigrate_sync.convert.conversion import Conversion


def remove_unreached(conversion: Conversion, is_obstacle: Callable[[ast.AST], bool]) -> None:
    """That is a function that nothing mentions, or the test at the end of a module that the script only imports."""
    while nodes := [node for node in _unreached(conversion) if any(map(is_obstacle, conversion.within(node)))]:
        for node in nodes:
            what = f"nothing calls `{node.name}`" if isinstance(node, ast.FunctionDef) else "importing never runs this"
            conversion.note(node, f"{what}, and it has no native form, so it is gone; the original still has it")
            conversion.remove(node)


def _unreached(conversion: Conversion) -> list[ast.stmt]:
    code, shown = conversion.code, conversion.shown()
    names = [node for node in shown if isinstance(node, ast.Name)]
    # A name that is bound to something else, such as a local variable, is no mention.
    free = [name for name in names if not code.definitions(name) or not all(map(_is_value, code.definitions(name)))]
    mentioned = {name.id for name in free if isinstance(name.ctx, ast.Load)} | {"main"}
    mentioned |= {
        word for n in shown for field in ("attr", "value") if isinstance(word := getattr(n, field, None), str)
    }
    mentioned |= {node.name for node in shown if isinstance(node, ast.alias)}
    is_open = bool({"getattr", "globals", "locals", "eval"} & {getattr(node, "id", "") for node in shown})
    found: list[ast.stmt] = []
    for node in shown:
        if isinstance(node, ast.FunctionDef) and node.name not in mentioned and not node.name.startswith("__"):
            owner = code.parents[node]
            # A base class from elsewhere may call it, and so may a decorator.
            bases = [base for base in getattr(owner, "bases", []) if ast.unparse(base) != "object"]
            has_run = any(map(conversion.values.recorded, ast.walk(ast.Module(node.body, []))))
            found += [node] * (not (is_open or bases or node.decorator_list or has_run))
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'" and not node.orelse:
            found += [node] * (code.module(node).path != conversion.plan.program.script)
    return found


def _is_value(definition: ast.AST) -> bool:
    return isinstance(definition, ast.Name | ast.arg)
