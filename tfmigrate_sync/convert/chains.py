"""Passes values from the model's function down the calls that lead to where they are needed."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from tfmigrate_sync.convert.code import Scope
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.record.facts import Stack

Chain = tuple[ast.AST, ...]  # calls, the first of them in the host, and last the node that they lead to

MAX_CHAINS = 2000


def frame(conversion: Conversion, node: ast.AST) -> Scope:
    """The function whose parameters a node is given values by. A local function that TensorFlow calls shares them."""
    scope = conversion.code.scope(node)
    while (
        scope in conversion.model.traced and not conversion.values.calls.callers(scope) and _is_local(conversion, scope)
    ):
        scope = conversion.code.scope(scope)
    return scope


def _is_local(conversion: Conversion, function: Scope) -> bool:
    outer = conversion.code.scope(function)
    is_inner = isinstance(outer, ast.FunctionDef) and outer is not conversion.model.host
    return is_inner and not isinstance(conversion.code.parents[function], ast.ClassDef)


def chains_to(conversion: Conversion, node: ast.AST, is_start: Callable[[ast.AST], bool]) -> list[Chain]:
    """Every way to get from a node for which `is_start` holds to this one."""
    shown = conversion.model.shown_at_first

    def extend(chain: Chain) -> Iterator[Chain]:
        if is_start(chain[0]):
            yield chain
            return
        for call in conversion.values.calls.callers(frame(conversion, chain[0])):
            if call in shown and call not in chain:
                yield from extend((call, *chain))

    found = []
    for chain in extend((node,)):
        found.append(chain)
        if len(found) > MAX_CHAINS:
            raise Refusal(f"more than {MAX_CHAINS} chains of calls lead here", conversion.code.location(node))
    return found


def from_model(conversion: Conversion, node: ast.AST) -> list[Chain]:
    model, code = conversion.model, conversion.code
    return chains_to(conversion, node, lambda each: each in model.traced and code.scope(each) is model.host)


def is_taken_by(conversion: Conversion, chain: Chain, stack: Stack) -> bool:
    """Whether a stack went along this chain. That of code which never ran has only its last span."""
    nodes = [conversion.code.at(span) for span in stack]
    remaining = iter(nodes)
    return nodes[-1:] == [chain[-1]] and (len(nodes) == 1 or all(node in remaining for node in chain))


def pass_down(conversion: Conversion, given: Mapping[Chain, str], default: str, wish: str = "") -> dict[ast.AST, str]:
    """Adds the parameters and arguments that bring each chain's value to its last node.

    `given` has the name or constant that the value is in the host. Returns what it is called at each last node.
    """
    code = conversion.code
    carried: dict[Chain, set[tuple[Chain, str]]] = defaultdict(set)  # for the rest of a chain: how it is reached
    for chain, value in given.items():
        for cut in range(len(chain)):
            carried[chain[cut:]].add((chain[:cut], value))

    names: dict[Chain, str] = {}
    parameters, added = conversion.model.passed_parameters, conversion.model.passed_names
    for rest, ways in carried.items():
        function, values = frame(conversion, rest[0]), sorted({value for _, value in ways})
        if not next(iter(ways))[0] or values in (["True"], ["False"]):
            names[rest] = values[0]
            continue
        assert isinstance(function, ast.FunctionDef)
        key = function, frozenset(ways)
        if key not in parameters:
            taken = added[function]
            if len(values) == 1 and values[0] not in taken:
                parameters[key] = values[0]
            else:
                is_free = (
                    wish and wish not in taken and not any(code.is_inside(n, function) for n in code.mentions(wish))
                )
                parameters[key] = wish if is_free else conversion.fresh(wish or f"{values[0]}_value")
            taken.add(parameters[key])
            conversion.names.add(parameters[key])
            conversion.add(function, f"{parameters[key]}={default}")
        names[rest] = parameters[key]

    passed = {(rest[0], names[rest[1:]], names[rest]): None for rest in carried if len(rest) > 1}
    for call, parameter, value in passed:
        if parameter not in ("True", "False", *added[call]):
            added[call].add(parameter)
            assert isinstance(call, ast.Call)
            conversion.add(call, f"{parameter}={value}")
    return {rest[0]: name for rest, name in names.items() if len(rest) == 1}
