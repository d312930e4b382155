"""tf.data pipelines stay, and a Reader takes the place of their iterator. MNIST comes from a reader of its own."""

import ast
from collections.abc import Mapping

from tfmigrate_sync.convert.arguments import adapt, arguments, signature, written
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.step_kinds import handles
from tfmigrate_sync.convert.tables import redirect
from tfmigrate_sync.convert.text import Part
from tfmigrate_sync.record.facts import RESTART

STAGE = Stage.CALLS

_ITERATORS = ("make_one_shot_iterator", "make_initializable_iterator")
_LAYOUT = ("output_types", "output_shapes")


def apply(conversion: Conversion) -> None:
    _iterators(conversion)
    for call in conversion.calls():
        api = conversion.code.api(call)
        if api.endswith("mnist.read_data_sets"):
            conversion.replace(call.func, needs("mnist.read_data_sets"))
            _pass_graph_seed(conversion, call, "seed")
        elif api == "random.get_seed" or api.endswith("random_seed.get_seed"):
            conversion.replace(call.func, needs("ops.seed_pair"))
            _pass_graph_seed(conversion, call, "graph_seed")
        elif api in ("keras.datasets.mnist.load_data", "keras.datasets.fashion_mnist.load_data"):
            source = [needs("mnist.FASHION_MNIST")] * ("fashion" in api)
            conversion.replace(call, *written(needs("mnist.load_data"), *source))


def _iterators(conversion: Conversion) -> None:
    code, values = conversion.code, conversion.values
    for call, name in handles(conversion).items():
        given = arguments(conversion, call)
        if name:
            conversion.replace(call, *written(needs("feeding.ChosenReader"), f'"{name}"', *_layout(given)))
        else:
            conversion.leave(call, "this handle is not one input of the model")
    for node in conversion.shown():
        if isinstance(node, ast.Call) and node not in conversion.left:
            _iterator_call(conversion, node)
    redirect(conversion, {f"data.get_{name}": f"feeding.{name}" for name in _LAYOUT})
    for node in [node for node in conversion.shown() if isinstance(node, ast.Attribute) and not code.api(node)]:
        if node.attr == "initializer" and values.is_a(node, RESTART):
            conversion.replace(node, node.value, ".restart")
        elif node.attr in _LAYOUT and values.is_a(node.value, "DatasetV2", "Iterator"):
            dataset: list[Part] = [node.value, *[".dataset"] * values.is_a(node.value, "Iterator")]
            conversion.replace(node, needs(f"feeding.{node.attr}"), "(", *dataset, ")")


def _iterator_call(conversion: Conversion, call: ast.Call) -> None:
    values, api = conversion.values, conversion.code.api(call)
    if values.is_method(call, "DatasetV2", *_ITERATORS) or api.removeprefix("data.") in _ITERATORS:
        dataset = arguments(conversion, call)["dataset"] if api else receiver(call)
        if values.starts_on_inputs(call):
            start = conversion.model.guards.pop(call, "True")
            conversion.replace(call, *written(needs("feeding.fed_reader"), dataset, start=start))
        else:
            conversion.replace(call, *written(needs("batches.Reader"), dataset))
    elif api == "data.Iterator.from_structure":
        conversion.replace(call, *written(needs("feeding.empty_reader"), *_layout(arguments(conversion, call))))
    elif values.is_method(call, "Iterator", "make_initializer"):
        dataset = bind(call, ["dataset"])["dataset"]
        if values.starts_on_inputs(call):
            conversion.replace(call, *written(needs("feeding.start_on"), receiver(call), dataset))
        else:
            conversion.replace(call, needs("functools.partial"), "(", receiver(call), ".restart, ", dataset, ")")
    elif values.is_method(call, "Iterator", "string_handle"):
        conversion.replace(call, *written(needs("feeding.handle_of"), receiver(call)))
    elif values.is_method(call, "Iterator", "get_next"):
        adapt(conversion, call, ["needed"], signature("name"))


def _layout(given: Mapping[str, ast.expr]) -> list[ast.expr]:
    return [given[name] for name in _LAYOUT if name in given]


def _pass_graph_seed(conversion: Conversion, call: ast.Call, parameter: str) -> None:
    """The old MNIST reader shuffled by the graph's seed, if one had been set by then."""
    seeds = [each for each in conversion.calls() if conversion.code.api(each).endswith("set_random_seed")]
    order = conversion.facts.first_evaluated
    at = order.get(conversion.code.span(call), 0)
    earlier = [seed for seed in seeds if order.get(conversion.code.span(seed), at) < at and seed.args]
    if earlier and all(keyword.arg != parameter for keyword in call.keywords):
        conversion.add(call, f"{parameter}={ast.unparse(conversion.code.resolved(earlier[-1].args[0]))}")
