"""Input queues become tf.data. The lines that read one example become a function, which the pipeline maps."""

import ast
from collections import defaultdict
from dataclasses import dataclass

from tfmigrate_sync.convert.arguments import arguments, to_support, written
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names
from tfmigrate_sync.convert.text import joined
from tfmigrate_sync.record.facts import PRODUCER

STAGE = Stage.CALLS

BATCHES = {f"train.{kind}{join}": f"queues.{kind}" for kind in ("batch", "shuffle_batch") for join in ("", "_join")}
_PRODUCERS = same_names("train.", "queues", "input_producer range_input_producer slice_input_producer")
_PRODUCERS["train.string_input_producer"] = "queues.input_producer"
_READERS = same_names("", "queues", "FixedLengthRecordReader TFRecordReader TextLineReader WholeFileReader")


def apply(conversion: Conversion) -> None:
    code = conversion.code
    redirect(conversion, _READERS)
    redirect(conversion, {"train.match_filenames_once": "ops.matching_files"})
    for call in redirect(conversion, _PRODUCERS, {"string_tensor": "input_tensor"}, ignored=("capacity",)):
        if "num_epochs" in arguments(conversion, call):
            conversion.note(call, "each worker counts its own epochs; the count used to be on the parameter server")
    for call in [call for call in conversion.calls() if takes_from_producer(conversion, call)]:
        conversion.replace(call, *written(needs("queues.dequeue"), receiver(call), *bind(call, ["n"]).values()))
    batches: dict[ast.AST, list[ast.Call]] = defaultdict(list)  # those in the arms of one `if` take the same example
    for call in [call for call in conversion.calls() if code.api(call) in BATCHES]:
        batches[_outermost_choice(conversion, call)].append(call)
    found = {anchor: _examples_for(conversion, anchor, calls) for anchor, calls in batches.items()}
    for anchor, calls in batches.items():
        for example in found[anchor]:
            _define_reader(conversion, example)
        if found[anchor] and found[anchor][0].parameters:
            _take_function(conversion, found[anchor][0].parameters, calls)
        for call in calls:
            if found[anchor]:
                _convert_batch(conversion, call)
            else:
                conversion.leave(
                    call, "the lines that read this batch's examples cannot become a function of their own"
                )


def _convert_batch(conversion: Conversion, call: ast.Call) -> None:
    api = conversion.code.api(call)
    ignored = ["num_threads", "min_after_dequeue", *["capacity"] * ("shuffle" not in api)]
    to_support(conversion, call, BATCHES[api], dict.fromkeys(("tensors_list", "tensor_list"), "tensors"), ignored)
    if api.endswith("_join"):
        conversion.add(call, "joined=True")
        conversion.note(call, "the files are now read in turn, as the last of these threads read them")


def takes_from_producer(conversion: Conversion, node: ast.AST) -> bool:
    is_dequeue = conversion.values.is_method(node, "QueueBase", "dequeue", "dequeue_many")
    return is_dequeue and isinstance(node, ast.Call) and conversion.values.is_a(receiver(node), PRODUCER)


def _example_of(conversion: Conversion, call: ast.Call) -> ast.expr:
    given = arguments(conversion, call)
    return given.get("tensors") or given.get("tensors_list") or given["tensor_list"]


@dataclass(frozen=True)
class _Example:
    """The lines that read one example, which come before `anchor`, and the expressions that hand it over."""

    anchor: Statement
    lines: list[Statement]
    places: list[ast.expr]  # each of them all of it or, with `parameters`, one part of it
    parameters: list[ast.arg]  # of a helper that batches what it is given


def _outermost_choice(conversion: Conversion, call: ast.Call) -> ast.AST:
    """The statement of a call or, if its example is read before the `if` that it is in, that `if`."""
    code = conversion.code
    anchor: ast.AST = code.statement(call).node or call
    names = [node for node in ast.walk(_example_of(conversion, call)) if isinstance(node, ast.Name)]
    definitions = [each for name in names for each in code.definitions(name)]
    while isinstance(outer := code.parents[anchor], ast.If) and not any(code.is_inside(d, outer) for d in definitions):
        anchor = outer
    return anchor


def _examples_for(conversion: Conversion, anchor: ast.AST, calls: list[ast.Call]) -> list[_Example]:
    """One where the example is read beside its batch, else one for each caller. None if that cannot be done."""
    code, values = conversion.code, conversion.values
    places = [_example_of(conversion, call) for call in calls]
    if len(set(map(ast.dump, places))) > 1:
        return []
    lines = _lines_that_read(conversion, code.statement(anchor), places)
    is_read_in_place = any(reads_example(conversion, node) for node in conversion.reachable(places[0]))
    if (
        lines
        or is_read_in_place
        or ("enqueue_many" in arguments(conversion, calls[0]) and not values.is_live(places[0]))
    ):
        return [_Example(code.statement(anchor), lines, places, [])]
    parameters = [each for item in getattr(places[0], "elts", []) for each in code.definitions(item)]
    handed = {node for place in places for node in ast.walk(place)}
    function = code.scope(anchor)
    if not isinstance(function, ast.FunctionDef) or len(parameters) != len(getattr(places[0], "elts", [None])):
        return []
    own = [each for each in parameters if isinstance(each, ast.arg) and handed.issuperset(code.uses(each))]
    examples = []
    for call in [call for call in values.calls.callers(function) if call in conversion.model.shown_at_first]:
        given = [each for name in own if (each := values.calls.arguments(call, function).get(name))]
        lines = _lines_that_read(conversion, code.statement(call), given) if len(given) == len(parameters) else []
        examples.append(_Example(code.statement(call), lines, given, own))
    return examples if all(example.lines for example in examples) else []


def reads_example(conversion: Conversion, node: ast.AST) -> bool:
    is_slice = isinstance(node, ast.Call) and conversion.code.api(node) == "train.slice_input_producer"
    is_read = conversion.values.is_method(node, "ReaderBase", "read", "read_up_to")
    return is_slice or is_read or takes_from_producer(conversion, node)


def _reached(conversion: Conversion, statement: Statement) -> list[ast.AST]:
    return conversion.reachable(statement.node) if statement.node else []


def _names(statement: Statement, context: type) -> list[ast.Name]:
    nodes = ast.walk(statement.node) if statement.node else ()
    return [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, context)]


def _leading_to(places: list[ast.expr], earlier: list[Statement]) -> set[Statement]:
    """The statements that set, or fill, a name on which these expressions depend."""
    needed = {node.id for place in places for node in ast.walk(place) if isinstance(node, ast.Name)}
    found = set()
    for statement in reversed(earlier):
        filled = [
            vars(node)["func"].value for node in ast.walk(statement.node or ast.Pass()) if method_name(node) == "append"
        ]
        if needed & {getattr(name, "id", "") for name in [*_names(statement, ast.Store), *filled]}:
            found.add(statement)
            needed |= {name.id for name in _names(statement, ast.Load)}
    return found


def _lines_that_read(conversion: Conversion, last: Statement, places: list[ast.expr]) -> list[Statement]:
    """The statements before a batch that read an example or work on it. None, if they cannot move on their own."""
    code = conversion.code
    block = code.document(places[0]).block_of(last)
    lines: list[Statement] = []
    bound: set[ast.AST] = set()
    earlier = block[: block.index(last)]
    feeding = _leading_to(places, earlier)
    for statement in earlier:
        if isinstance(statement.node, ast.FunctionDef | ast.ClassDef):
            continue
        uses_example = any(bound.intersection(code.definitions(name)) for name in _names(statement, ast.Load))
        reached = _reached(conversion, statement)
        if any(code.api(node) in BATCHES for node in reached):
            lines, bound = [], set()  # those were another batch's
        elif uses_example or (statement in feeding and any(reads_example(conversion, node) for node in reached)):
            lines.append(statement)
            bound.update(_names(statement, ast.Store))
    inside = {name for line in lines for name in _names(line, ast.Load)}
    inside |= {node for place in places for node in ast.walk(place) if isinstance(node, ast.Name)}
    leaks = any(use not in inside for target in bound for use in code.uses(target))
    local = {vars(target)["id"] for target in bound}
    hides = any(getattr(use, "id", "") in local and not bound.issuperset(code.definitions(use)) for use in inside)
    return [] if leaks or hides else lines


def _define_reader(conversion: Conversion, example: _Example) -> None:
    first = example.places[0]
    document, name = conversion.code.document(first), conversion.fresh("read_example")
    for line in example.lines:
        document.detach(line)
        line.in_model = False
    returned = ["[", *joined(example.places), "]"] if example.parameters else [first]
    body = [*example.lines, conversion.statement_like(first, "return ", *returned)]
    document.insert_before(example.anchor, new(f"def {name}():", body=body, spaced=True))
    follower = example.anchor.head
    follower.above = follower.above if follower.above[:1] == [""] else ["", *follower.above]
    for place in example.places:
        if example.parameters and place is not first:
            conversion.drop(place)
        else:
            document.vacate(place, name)


def _take_function(conversion: Conversion, parameters: list[ast.arg], calls: list[ast.Call]) -> None:
    """A helper that took the parts of an example now takes the function that reads one."""
    name = conversion.fresh("read_one")
    conversion.replace(parameters[0], name)
    for keyword in [each for each in conversion.code.mentions(parameters[0].arg) if isinstance(each, ast.keyword)]:
        if conversion.code.scope(parameters[0]) in conversion.values.calls.callees(conversion.code.parents[keyword]):
            conversion.replace(keyword, f"{name}=", conversion.code.document(keyword).render(keyword).partition("=")[2])
    for parameter in parameters[1:]:
        conversion.drop(parameter)
    for call in calls:
        conversion.replace(_example_of(conversion, call), name)
