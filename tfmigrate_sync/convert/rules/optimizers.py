"""Optimizers, rate schedules and moving averages keep their arithmetic. The synchronous one sums if it did."""

import ast

from tfmigrate_sync.convert import bundle
from tfmigrate_sync.convert.arguments import adapt, signature, to_support, written
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import literal, method_name
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect, same_names

STAGE = Stage.CALLS

_OPTIMIZERS = (
    "Adadelta Adagrad AdagradDA Adam Ftrl GradientDescent Momentum ProximalAdagrad ProximalGradientDescent RMSProp"
)
_SCHEDULES = """cosine_decay cosine_decay_restarts exponential_decay inverse_time_decay linear_cosine_decay
    natural_exp_decay noisy_linear_cosine_decay piecewise_constant polynomial_decay"""
_TABLE = {
    **{f"train.{name}Optimizer": f"optimizers.{name}" for name in _OPTIMIZERS.split()},
    **{f"contrib.opt.{name}Optimizer": f"optimizers.{name}" for name in ("AdamW", "LazyAdam", "Nadam")},
    "contrib.estimator.clip_gradients_by_norm": "optimizers.Clipping",
    **same_names("train.", "schedules", _SCHEDULES),
    "train.piecewise_constant_decay": "schedules.piecewise_constant",
}
_HELPERS = "clip_gradient_norms create_train_op multiply_gradients"
_TRAIN_OPS = same_names("contrib.training.", "slim_training", _HELPERS)
_TRAIN_OPS |= same_names("contrib.slim.learning.", "slim_training", _HELPERS)
_TRAIN_OPS |= same_names("contrib.layers.", "slim_training", "optimize_loss")
_MEMBERS = {
    "_opt": "optimizer",
    **dict.fromkeys(("_learning_rate", "_learning_rate_tensor", "_lr", "_lr_t"), "learning_rate"),
}
_PLACEMENT = "gate_gradients aggregation_method colocate_gradients_with_ops"
_METHODS = {
    "minimize": f"loss global_step var_list {_PLACEMENT} name grad_loss",
    "compute_gradients": f"loss var_list {_PLACEMENT} grad_loss",
    "apply_gradients": "grads_and_vars global_step name",
}


def apply(conversion: Conversion) -> None:
    made = redirect(conversion, _TABLE)
    if conversion.target.change and not conversion.target.is_synchronous:
        _make_synchronous(conversion, [call for call in made if conversion.code.api(call).endswith("Optimizer")])
    redirect(conversion, _TRAIN_OPS, ignored=[*_PLACEMENT.split(), "update_ops"])
    for call in redirect(conversion, {"train.ExponentialMovingAverage": "averages.ExponentialMovingAverage"}):
        if conversion.values.ran_on_some_workers(call):
            conversion.add(call, "local=True")
    for node in [node for node in conversion.shown() if isinstance(node, ast.Attribute | ast.Name)]:
        is_tested = getattr(getattr(conversion.code.parents[node], "func", None), "id", "") == "isinstance"
        if (member := _MEMBERS.get(getattr(node, "attr", ""))) and conversion.values.is_a(
            vars(node)["value"], "Optimizer"
        ):
            conversion.replace(node, vars(node)["value"], f".{member}")
        elif is_tested and conversion.code.api(node).startswith("train.SyncReplicasOptimizer"):
            conversion.replace(node, needs("optimizers.Synchronous"))
    for call in conversion.calls():
        if conversion.code.api(call).startswith("train.SyncReplicasOptimizer"):
            _synchronous(conversion, call)
        elif call in conversion.model.switched and conversion.code.api(call) == "gradients":
            to_support(conversion, call, "optimizers.gradients", ignored=_PLACEMENT.split())
        elif conversion.values.is_method(call, "Optimizer", *_METHODS) and not conversion.values.calls.callees(call):
            new = bundle.parameters(f"optimizers.Optimizer.{method_name(call)}")
            adapt(conversion, call, new, signature(_METHODS[method_name(call)]), ignored=_PLACEMENT.split())


def _make_synchronous(conversion: Conversion, optimizers: list[ast.Call]) -> None:
    for call in optimizers:
        conversion.replace(call, *written(needs("optimizers.Synchronous"), call, reduce='"MEAN"'))
        conversion.note(call, conversion.target.change)


def _synchronous(conversion: Conversion, call: ast.Call) -> None:
    # The 0.x optimizer had no count of replicas before its averages.
    count_first = (
        [] if any(conversion.values.is_a(each, "ExponentialMovingAverage") for each in call.args[2:3]) else ["total"]
    )
    given = bind(call, ["opt", "replicas_to_aggregate", *count_first, "variable_averages", "variables_to_average"])
    averages = {name: given.get(name) for name in ("variable_averages", "variables_to_average")}
    if not conversion.values.is_a(averages["variable_averages"], "ExponentialMovingAverage"):
        averages = {}
    seen = {each.sums for each in conversion.facts.aggregations}
    sums = any(each.arg == "replica_id" for each in call.keywords) or (seen == {True} and len(call.args) > 4)
    count = conversion.code.resolved(given["replicas_to_aggregate"])
    gradients = {each.gradients for each in conversion.facts.aggregations}
    # A count that an argument can change is looked at when the script runs.
    is_fixed = literal(count) is not ... or conversion.is_replaced(count)
    checked = None if is_fixed and gradients <= {conversion.facts.workers} else given["replicas_to_aggregate"]
    reduce = '"SUM"' if sums else '"MEAN"'
    kind = "Synchronous"
    if conversion.target.change:
        checked = None
        conversion.note(call, conversion.target.change)
    elif not conversion.target.has_servers and max(gradients, default=0) > conversion.facts.workers:
        kind = "Accumulating"
        if averages:
            conversion.leave(call, "moving averages cannot follow updates that take several steps")
            return
    options = {"reduce": reduce, "replicas_to_aggregate": checked, **averages}
    conversion.replace(call, *written(needs(f"optimizers.{kind}"), given["opt"], **options))
    if sums:
        conversion.note(call, "TensorFlow 0.x summed the workers' gradients, so this sums too; a mean would slow it")
