"""Points a call at a function with another signature, changing as little of its text as possible."""

import ast
from collections.abc import Collection, Mapping, Sequence

from tfmigrate_compat.api.names import OLD_KEYWORDS, OLD_SIGNATURES
from tfmigrate_sync.convert import bundle
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import literal
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.text import Part, joined
from tfmigrate_sync.record.facts import Items, Parameter, Plain

# These never changed a result.
_COSMETIC: tuple[str, ...] = (
    "name",
    "use_locking",
    "validate_shape",
    "validate_indices",
    "use_cudnn_on_gpu",
    "caching_device",
)
_COSMETIC += ("optimize", "validate_args", "verify_shape")


def old_signature(conversion: Conversion, call: ast.Call) -> Sequence[Parameter]:
    """The parameters of a TensorFlow function, in the order that this call uses."""
    api = conversion.code.api(call)
    successor = conversion.facts.successors.get(api)
    today = successor.old if successor else ()
    if api not in OLD_SIGNATURES or not call.args:
        return today
    # Without a recording: the axis came first before 1.0, and nothing later took logits by position.
    guess = "cross_entropy" in api or isinstance(literal(call.args[0]), int)
    if not conversion.facts.old_order.get(conversion.code.span(call), guess):
        return today
    defaults = dict(today)
    names = dict.fromkeys([*OLD_SIGNATURES[api], *defaults])
    return [Parameter(name, defaults.get(name)) for name in names]


def arguments(conversion: Conversion, call: ast.Call, old: Sequence[Parameter] | None = None) -> dict[str, ast.expr]:
    """The arguments of a call of TensorFlow, under the names that tf.compat.v1 has for them."""
    old = old_signature(conversion, call) if old is None else old
    renamed = OLD_KEYWORDS.get(conversion.code.spelled(call.func) or "", {})
    return {renamed.get(name, name): value for name, value in bind(call, [each.name for each in old]).items()}


def signature(names: str) -> list[Parameter]:
    """For methods, whose signatures are not recorded. Every default is None."""
    return [Parameter(name, "None") for name in names.split()]


def adapt(
    conversion: Conversion,
    call: ast.Call,
    new: Sequence[str],
    old: Sequence[Parameter] | None = None,
    renamed: Mapping[str, str] | None = None,
    ignored: Collection[str] = (),
) -> bool:
    """Fits the arguments to the parameters `new`. Where one that matters has no place, leaves the call and says so."""
    old = old_signature(conversion, call) or signature(" ".join(new)) if old is None else old
    if bundle.ANY in new:
        return True
    given, defaults = arguments(conversion, call, old), dict(old)
    names = {name: (renamed or {}).get(name, name) for name in given}
    dropped = [name for name in given if name in ignored or names[name] not in new]
    for name in dropped:
        if name not in (*ignored, *_COSMETIC) and defaults.get(name) != repr(literal(given[name])):
            conversion.leave(call, f"the argument `{name}` of `{ast.unparse(call.func)}` has no TensorFlow 2 form")
            return False
    if any(each not in given.values() for each in call.args) and not _fits_unpacked(conversion, call, old, new):
        conversion.leave(call, f"cannot tell which parameters of `{ast.unparse(call.func)}` these arguments fill")
        return False
    position: int | None = 0
    for name, value in given.items():
        holder = conversion.code.parents[value]
        if name in dropped:
            conversion.drop(value)
        elif isinstance(holder, ast.keyword):
            if holder.arg != names[name]:
                conversion.replace(holder, f"{names[name]}=", value)
        elif position is not None and new.index(names[name]) == position:
            position += 1
        else:
            position = None
            conversion.code.document(value).name_argument(value, names[name])
    return True


def _fits_unpacked(conversion: Conversion, call: ast.Call, old: Sequence[Parameter], new: Sequence[str]) -> bool:
    """Whether positional arguments, some of them starred, fill parameters that have kept their places."""
    count = 0
    for argument in call.args:
        held = conversion.values(argument.value) if isinstance(argument, ast.Starred) else {Items((Plain(()),))}
        sizes = {len(value.values) if isinstance(value, Items) else None for value in held}
        if len(sizes) != 1 or (size := sizes.pop()) is None:
            return False
        count += size
    return count <= len(new) and [each.name for each in old[:count]] == list(new[:count])


def to_support(
    conversion: Conversion,
    call: ast.Call,
    target: str,
    renamed: Mapping[str, str] | None = None,
    ignored: Collection[str] = (),
) -> bool:
    """Makes a call of TensorFlow a call of a support function, such as "layers.dense"."""
    fits = adapt(conversion, call, bundle.parameters(target), None, renamed, ignored)
    if fits:
        conversion.replace(call.func, needs(target))
    return fits


def written(function: str, *positional: Part | list[Part], **named: Part | list[Part] | None) -> list[Part]:
    """The parts of a new call. Named arguments that are None are left out."""
    keywords = [[f"{name}=", *joined([value])] for name, value in named.items() if value is not None]
    return [f"{function}(", *joined([*positional, *keywords]), ")"]


def operand(node: ast.expr) -> list[Part]:
    """A node as the left side of a dot or the right side of a minus."""
    is_atom = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Constant)
    return [node] if is_atom else ["(", node, ")"]


def with_operands(node: ast.BoolOp, kept: Sequence[ast.expr]) -> list[Part]:
    """An `and` or an `or` of only these."""
    grouped: list[list[Part]] = [
        ["(", each, ")"] if isinstance(each, ast.BoolOp | ast.IfExp) else [each] for each in kept
    ]
    return joined(grouped, " and " if isinstance(node.op, ast.And) else " or ")
