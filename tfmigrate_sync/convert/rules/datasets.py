"""tf.data pipelines stay, and a Reader takes the place of their iterator. MNIST comes from a reader of its own."""

import ast

from tfmigrate_sync.convert.arguments import written
from tfmigrate_sync.convert.code import receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.values import bind

STAGE = Stage.CALLS

_ITERATORS = ("make_one_shot_iterator", "make_initializable_iterator")


def apply(conversion: Conversion) -> None:
    code, values = conversion.code, conversion.values
    for call in conversion.calls():
        api = code.api(call)
        if values.is_method(call, "DatasetV2", *_ITERATORS):
            conversion.replace(call, *written(needs("batches.Reader"), receiver(call)))
        elif api.removeprefix("data.") in _ITERATORS:
            conversion.replace(call, *written(needs("batches.Reader"), call.args[0]))
        elif api == "data.Iterator.from_structure":
            _from_structure(conversion, call)
        elif values.is_a(call, "DatasetV2") and any(map(values.is_live, call.args)):
            conversion.leave(call, "this dataset is made from fed values; make it from the arrays themselves")
        elif api.endswith("mnist.read_data_sets"):
            conversion.replace(call.func, needs("mnist.read_data_sets"))
            _pass_graph_seed(conversion, call, "seed")
        elif api == "random.get_seed" or api.endswith("random_seed.get_seed"):
            conversion.replace(call.func, needs("ops.seed_pair"))
            _pass_graph_seed(conversion, call, "graph_seed")
        elif api in ("keras.datasets.mnist.load_data", "keras.datasets.fashion_mnist.load_data"):
            source = [needs("mnist.FASHION_MNIST")] * ("fashion" in api)
            conversion.replace(call, *written(needs("mnist.load_data"), *source))


def _from_structure(conversion: Conversion, call: ast.Call) -> None:
    match list(bind(call, ["output_types", "output_shapes"]).values()):
        case [ast.Attribute(dataset, "output_types"), ast.Attribute(_, "output_shapes")]:
            conversion.replace(call, *written(needs("batches.Reader"), dataset))
        case _:
            conversion.leave(call, "take this iterator's types and shapes from one of its datasets")


def switch_dataset(conversion: Conversion, run: ast.Call, initializer: ast.expr) -> None:
    """Running what `iterator.make_initializer(dataset)` gave starts the reader on that dataset."""
    code = conversion.code
    assert isinstance(initializer, ast.Call)
    names = [receiver(initializer), *initializer.args[:1]]
    # They are read later than they were, so each must have the one value that it had then.
    stores = [node for node in code.nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    later = {node.id for node in stores if node.lineno > initializer.lineno and code.scope(node) is code.scope(run)}
    are_plain = len(names) == 2 and all(isinstance(name, ast.Name) and name.id not in later for name in names)
    if are_plain and code.scope(initializer) is code.scope(run):
        conversion.replace(run, "{}.restart({})".format(*map(ast.unparse, names)))
    else:
        conversion.leave(run, "the iterator and its dataset have no names here, so the reader cannot be started on it")


def _pass_graph_seed(conversion: Conversion, call: ast.Call, parameter: str) -> None:
    """The old MNIST reader shuffled by the graph's seed, if one had been set by then."""
    seeds = [each for each in conversion.calls() if conversion.code.api(each).endswith("set_random_seed")]
    order = conversion.facts.first_evaluated
    at = order.get(conversion.code.span(call), 0)
    earlier = [seed for seed in seeds if order.get(conversion.code.span(seed), at) < at and seed.args]
    if earlier and all(keyword.arg != parameter for keyword in call.keywords):
        conversion.add(call, f"{parameter}={ast.unparse(conversion.code.resolved(earlier[-1].args[0]))}")
