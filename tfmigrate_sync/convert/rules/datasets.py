"""tf.data pipelines stay, and a Reader takes the place of their iterator. MNIST comes from a reader of its own."""

import ast

from tfmigrate_sync.convert.arguments import written
from tfmigrate_sync.convert.code import receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage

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


def _pass_graph_seed(conversion: Conversion, call: ast.Call, parameter: str) -> None:
    """The old MNIST reader shuffled by the graph's seed, if one had been set by then."""
    seeds = [each for each in conversion.calls() if conversion.code.api(each).endswith("set_random_seed")]
    order = conversion.facts.first_evaluated
    at = order.get(conversion.code.span(call), 0)
    earlier = [seed for seed in seeds if order.get(conversion.code.span(seed), at) < at and seed.args]
    if earlier and all(keyword.arg != parameter for keyword in call.keywords):
        conversion.add(call, f"{parameter}={ast.unparse(conversion.code.resolved(earlier[-1].args[0]))}")
