"""Cuts a function that adds to the graph and then runs it into two, which its caller calls in turn."""

import ast
import difflib
from dataclasses import dataclass, replace

from tfmigrate_sync.convert.code import Code, method_name, receiver
from tfmigrate_sync.errors import Location
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.source.program import Module


@dataclass(frozen=True)
class Cut:
    call: ast.Call  # the only one, and the whole value of its statement
    function: ast.FunctionDef
    given: dict[str, ast.expr]  # what the call passes for each parameter, defaults included
    is_method: bool
    last_built: ast.stmt
    rest: list[ast.stmt]
    graph_block: ast.stmt | None = None  # the `with` of a graph, if both halves are inside one


def opens_graph(code: Code, statement: ast.AST) -> bool:
    """Whether this is `with tf.Graph().as_default():`, perhaps with a device after it."""
    context = statement.items[0].context_expr if isinstance(statement, ast.With) else None
    return (
        isinstance(context, ast.Call)
        and method_name(context) == "as_default"
        and code.api(receiver(context)) == "Graph"
    )


def _names(nodes: list[ast.AST], context: type) -> list[str]:
    return list(
        dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, context))
    )


def halved(plan: Plan, code: Code, cut: Cut) -> Plan:
    """The first half returns what the second needs, and the second keeps the function's name."""
    function, end = cut.function, cut.last_built.end_lineno or 0
    later = [node for statement in cut.rest for node in ast.walk(statement)]
    earlier = [
        node for statement in function.body for node in ast.walk(statement) if getattr(node, "lineno", end + 1) <= end
    ]
    bound = [node for node in earlier if code.scope(node) is function and set(code.uses(node)) & set(later)]
    handed = list(
        dict.fromkeys(
            getattr(node, "id", None) or getattr(node, "asname", None) or vars(node)["name"] for node in bound
        )
    )
    read, read_later = _names(earlier, ast.Load), _names(later, ast.Load)
    is_plain = (ast.Name, ast.Attribute, ast.Constant)
    handed += [
        n
        for n, each in cut.given.items()
        if n in read and n in read_later and n not in handed and not isinstance(each, is_plain)
    ]
    first = [name for name in cut.given if name in read or name in handed]
    second = [name for name in cut.given if name not in handed and (name in read_later or name not in first)]

    name = f"prepare_{function.name.lstrip('_')}"
    while code.mentions(name) or name in code.attributes:
        name += "_"
    own = [each.arg for each in function.args.args[: cut.is_method]]
    lines = code.module(function).text.split("\n")
    outer, inner = (lines[each.lineno - 1][: each.col_offset] for each in (function, function.body[0]))
    has_docstring = ast.get_docstring(function) is not None
    body_start = _header_end(code, function)
    opening_end = (function.body[0].end_lineno or 0) if has_docstring else body_start
    certain = {vars(node)["id"] for node in bound if isinstance(node, ast.Name) and _is_certain(code, node, cut)}
    unsure = [each for each in _names(bound, ast.Store) if each not in certain and each not in cut.given]
    reopened = []
    if isinstance(block := cut.graph_block, ast.With):
        graph = getattr(block.items[0].optional_vars, "id", None)
        if not graph:
            graph, (row, column) = (
                f"graph_of_{function.name}",
                (block.lineno - 1, block.items[0].context_expr.end_col_offset),
            )
            lines[row] = f"{lines[row][:column]} as {graph}{lines[row][column:]}"
        handed = [*handed, graph] if graph not in handed else handed
        reopened = [f"{inner}with {graph}.as_default():"]
    halves = [
        f"{outer}def {name}({', '.join([*own, *first])}):",
        *[f"{inner}{' = '.join(unsure)} = None"] * bool(unsure),
        *lines[opening_end:end],
        *[f"{inner}return {', '.join(handed)}"] * bool(handed),
        *[""] * (1 if outer else 2),
        f"{outer}def {function.name}({', '.join([*own, *second, *handed])}):",
        *(
            (inner if reopened else lines[cut.rest[0].lineno - 1][: cut.rest[0].col_offset]) + each.strip()
            for each in lines[body_start:opening_end]
        ),
        *reopened,
    ]
    while not lines[end].strip():
        end += 1
    edits = [
        (code.module(function), function.lineno - 1, end, halves),
        _two_calls(code, cut, name, first, second, handed),
    ]
    texts = {module: module.text.split("\n") for module, *_ in edits}
    for module, start, stop, new_lines in sorted(edits, key=lambda edit: -edit[1]):
        texts[module][start:stop] = new_lines
    for module, text in texts.items():
        plan = plan.with_module(replace(module, text="\n".join(text)))
    return plan


def _header_end(code: Code, function: ast.FunctionDef) -> int:
    """The last line of a function's header."""
    document = code.document(function)
    return document.code.count("\n", 0, document.code.rindex(":", 0, document.bounds(function.body[0])[0])) + 1


def _is_certain(code: Code, target: ast.Name, cut: Cut) -> bool:
    around = set(code.ancestors(target)) - set(code.ancestors(cut.last_built))
    return not any(isinstance(each, ast.If | ast.For | ast.While | ast.Try) for each in around)


def _two_calls(
    code: Code, cut: Cut, name: str, first: list[str], second: list[str], handed: list[str]
) -> tuple[Module, int, int, list[str]]:
    """The lines of the caller that change, and what they become."""
    call, module, document = cut.call, code.module(cut.call), code.document(cut.call)
    statement = code.parents[call]
    assert isinstance(statement, ast.stmt)

    def text(node: ast.AST) -> str:
        return code.module(node).text[slice(*code.document(node).bounds(node))]

    def free(wish: str) -> str:
        is_taken = any(
            code.scope(each) in (code.scope(call), document.tree)
            for each in code.mentions(wish)
            if code.module(each) is module and not code.is_inside(each, cut.function)
        )
        return free(f"{wish}_") if is_taken else wish

    results = list(map(free, handed))
    home = f"{text(call.func.value)}." if isinstance(call.func, ast.Attribute) else ""
    start, end = document.bounds(call)
    before, after = module.text[:start].rpartition("\n")[2], module.text[end:].partition("\n")[0]
    indent = before[: len(before) - len(before.lstrip())]
    passed = [[text(cut.given[each]) for each in names] for names in (first, second)]
    prepare = f"{', '.join(results)} = " * bool(results) + f"{home}{name}({', '.join(passed[0])})"
    lead, _, own = before.rpartition(";")  # where `untangled` has put the making of the object
    lines = [
        *[lead] * bool(lead),
        indent + prepare,
        f"{indent}{own.lstrip()}{text(call.func)}({', '.join([*passed[1], *results])}){after}",
    ]
    return module, call.lineno - 1, call.end_lineno or 0, "\n".join(lines).split("\n")


def in_original(location: Location, original: Plan, cut: Plan) -> Location:
    """Where a place in the halved program was before."""
    old, new = (
        {m.path: m.text.split("\n") for m in plan.program.modules}.get(location.path) for plan in (original, cut)
    )
    if old is None or new is None or old == new:
        return location
    for _, start, stop, new_start, new_stop in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if new_start < location.line <= new_stop:
            return replace(location, line=min(start + location.line - new_start, max(stop, start + 1)))
    return location
