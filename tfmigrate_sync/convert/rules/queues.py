"""Input queues become tf.data. The lines that read one example become a function, which the pipeline maps."""

import ast

from tfmigrate_sync.convert.arguments import arguments, to_support
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

BATCHES = same_names("train.", "queues", "batch shuffle_batch")
_PRODUCERS = same_names("train.", "queues", "slice_input_producer string_input_producer")
_READERS = same_names("", "queues", "FixedLengthRecordReader TFRecordReader TextLineReader")


def apply(conversion: Conversion) -> None:
    redirect(conversion, _READERS)
    for call in redirect(conversion, _PRODUCERS, ignored=("capacity",)):
        if "num_epochs" in arguments(conversion, call):
            conversion.note(call, "each worker counts its own epochs; the count used to be on the parameter server")
    unbatched = {call for call in conversion.calls() if _reads_example(conversion, call)}
    batches = [call for call in conversion.calls() if conversion.code.api(call) in BATCHES]
    slices = {call: _lines_that_read(conversion, call) for call in batches}
    for call, lines in slices.items():
        if not lines:
            conversion.leave(call, "the lines that read this batch's examples cannot become a function of their own")
            continue
        unbatched -= {node for line in lines for node in _reached(conversion, line)}
        _define_reader(conversion, call, lines)
        api = conversion.code.api(call)
        ignored = ["num_threads", "min_after_dequeue", *["capacity"] * (api == "train.batch")]
        to_support(conversion, call, BATCHES[api], ignored=ignored)
    for call in unbatched:
        conversion.leave(call, "move this into the function that batches the examples, or into one that it calls")


def _reads_example(conversion: Conversion, node: ast.AST) -> bool:
    is_slice = isinstance(node, ast.Call) and conversion.code.api(node) == "train.slice_input_producer"
    return is_slice or conversion.values.is_method(node, "ReaderBase", "read", "read_up_to")


def _reached(conversion: Conversion, statement: Statement) -> list[ast.AST]:
    return conversion.reachable(statement.node) if statement.node else []


def _names(statement: Statement, context: type) -> list[ast.Name]:
    nodes = ast.walk(statement.node) if statement.node else ()
    return [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, context)]


def _lines_that_read(conversion: Conversion, call: ast.Call) -> list[Statement]:
    """The statements before a batch that read an example or work on it. None, if they cannot move on their own."""
    code, last = conversion.code, conversion.code.statement(call)
    block = code.document(call).block_of(last)
    lines: list[Statement] = []
    bound: set[ast.AST] = set()
    for statement in block[: block.index(last)]:
        if isinstance(statement.node, ast.FunctionDef | ast.ClassDef):
            continue
        uses_example = any(bound.intersection(code.definitions(name)) for name in _names(statement, ast.Load))
        reached = _reached(conversion, statement)
        if any(code.api(node) in BATCHES for node in reached):
            lines, bound = [], set()  # those were another batch's
        elif uses_example or any(_reads_example(conversion, node) for node in reached):
            lines.append(statement)
            bound.update(_names(statement, ast.Store))
    inside = {name for line in lines for name in _names(line, ast.Load)}
    inside |= set(ast.walk(arguments(conversion, call)["tensors"]))  # type: ignore[arg-type]
    leaks = any(use not in inside for target in bound for use in code.uses(target))
    local = {vars(target)["id"] for target in bound}
    hides = any(getattr(use, "id", "") in local and not bound.issuperset(code.definitions(use)) for use in inside)
    return [] if leaks or hides else lines


def _define_reader(conversion: Conversion, call: ast.Call, lines: list[Statement]) -> None:
    document, tensors = conversion.code.document(call), arguments(conversion, call)["tensors"]
    name = conversion.fresh("read_example")
    for line in lines:
        document.detach(line)
        line.in_model = False
    # The argument's own node cannot be shown twice, since the name takes its place.
    items = getattr(tensors, "elts", None)
    returned = (
        ["[", *[part for item in items for part in (", ", item)][1:], "]"] if items else [document.render(tensors)]
    )
    definition = new(
        f"def {name}():", body=[*lines, conversion.statement_like(call, "return ", *returned)], spaced=True
    )
    document.insert_before(conversion.code.statement(call), definition)
    follower = conversion.code.statement(call).head
    follower.above = follower.above if follower.above[:1] == [""] else ["", *follower.above]
    conversion.replace(tensors, name)
