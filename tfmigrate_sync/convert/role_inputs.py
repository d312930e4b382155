"""Finds where a script reads the flags, arguments and variables that tell it its place in the cluster."""

import ast

from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.record.facts import Instance
from tfmigrate_sync.source.roles import Input


def input_read_by(conversion: Conversion, node: ast.AST) -> Input | None:
    channels, name = _source(conversion, node)
    inputs = [each for each in conversion.plan.inputs if each.meaning != "config"]
    return next((each for each in inputs if each.channel in channels and each.name == name), None)


def is_in_config(conversion: Conversion, node: ast.AST, field: str) -> bool:
    """Whether this is the task's "index" or "type", as the script reads it from TF_CONFIG."""
    keys: list[object] = []
    while isinstance(node, ast.Subscript) or (isinstance(node, ast.Call) and node.args):
        if isinstance(node, ast.Subscript):
            key, node = literal(node.slice), node.value
        elif method_name(node) == "get":
            key, node = literal(node.args[0]), receiver(node)
        elif keys and conversion.code.dotted(node.func) == "json.loads":
            texts = ast.walk(conversion.code.resolved(node.args[0]))
            return keys == [field, "task"] and "TF_CONFIG" in map(literal, texts)
        else:
            return False
        keys.append(key)
        node = conversion.code.resolved(node) if len(keys) <= 2 else ast.Pass()
    return False


def is_task_index(conversion: Conversion, node: ast.AST) -> bool:
    """Whether this tells which worker it is."""
    read = input_read_by(conversion, node)
    is_index = (read and read.meaning not in ("job", "hosts", "count")) or is_in_config(conversion, node, "index")
    is_job = (read and read.meaning == "job") or is_in_config(conversion, node, "type")
    return bool(is_index or (is_job and conversion.chief_job)) or "chief" in getattr(node, "attr", "")


def depends_on_task(conversion: Conversion, node: ast.AST) -> bool:
    """Whether a node is under an `if` that asks which worker this is."""
    code = conversion.code
    tests = [outer.test for outer in code.ancestors(node) if isinstance(outer, ast.If | ast.IfExp)]
    tests += [guard.test for place in [node, *code.ancestors(node)] for guard in _guards_before(conversion, place)]
    pending = [each for test in tests for each in ast.walk(test)]
    seen: set[ast.AST] = set()
    while pending:
        each = pending.pop()
        if is_task_index(conversion, each):
            return True
        for definition in set(code.definitions(each)) - seen:
            seen.add(definition)
            given = conversion.values.calls.given_for(definition) if isinstance(definition, ast.arg) else []
            sources = [source for source in [code.assigned(definition), *given] if source]
            pending += [
                inner for source in sources if not conversion.values.tensors(source) for inner in _plain(source)
            ]
    return False


def _guards_before(conversion: Conversion, node: ast.AST) -> list[ast.If]:
    """As `if not is_chief: continue` is one for the statements after it."""
    block = getattr(conversion.code.parents.get(node), "body", None)
    earlier = block[: block.index(node)] if isinstance(block, list) and node in block else []
    return [
        each for each in earlier if isinstance(each, ast.If) and isinstance(each.body[-1], ast.Continue | ast.Return)
    ]


def _plain(source: ast.expr) -> list[ast.AST]:
    """What a call returns, a loss for instance, may differ between workers, but does not tell them apart."""
    is_opaque = isinstance(source, ast.Call) and getattr(source.func, "id", "") not in ("int", "bool")
    return [] if is_opaque else list(ast.walk(source))


def _source(conversion: Conversion, node: ast.AST) -> tuple[tuple[str, ...], str]:
    dotted = conversion.code.dotted
    match node:
        case ast.Attribute(value=base, attr=name, ctx=ast.Load()):
            if not any(isinstance(value, Instance) for value in conversion.values(base)):
                return ("flag", "positional"), name
        case ast.Subscript(value=base, slice=key, ctx=ast.Load()):
            if is_argv(conversion, base):
                return ("argv",), str(literal(key))
            if dotted(base) == "os.environ":
                return ("environment",), str(literal(key))
        case ast.Name(ctx=ast.Load()) if names := options_read_by(conversion, node):
            return ("flag",), next((each.name for each in conversion.plan.inputs if each.name in names), "")
        case ast.Call(args=[key, *_]):
            if dotted(node.func) == "os.getenv" or (method_name(node) and dotted(receiver(node)) == "os.environ"):
                return ("environment",), str(literal(key))
    return (), ""


def options_read_by(conversion: Conversion, name: ast.Name) -> set[str]:
    """The spellings that the `if` around this tests for, if it is the value in a loop over getopt's pairs."""
    code = conversion.code
    pairs = [code.parents[each] for each in code.definitions(name)] if "getopt" in conversion.names else []
    loops = [
        code.parents[pair]
        for pair in pairs
        if isinstance(pair, ast.Tuple) and getattr(pair.elts[-1], "id", "") == name.id
    ]
    branch = option_branch(conversion, name) if any(isinstance(loop, ast.For) for loop in loops) else None
    return {str(literal(each)).lstrip("-") for each in ast.walk(branch.test)} if branch else set()


def option_branch(conversion: Conversion, node: ast.AST) -> ast.If | None:
    branches = [each for each in conversion.code.ancestors(node) if isinstance(each, ast.If)]
    return next((each for each in branches if any(str(literal(n)).startswith("-") for n in ast.walk(each.test))), None)


def is_argv(conversion: Conversion, node: ast.expr) -> bool:
    code = conversion.code
    is_parameter = any(isinstance(each, ast.arg) and each.arg == "argv" for each in code.definitions(node))
    return is_parameter or code.dotted(code.resolved(node)) == "sys.argv"
