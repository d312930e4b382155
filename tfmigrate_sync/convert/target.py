"""Refuses the scripts whose training MultiWorkerMirroredStrategy would change."""

from tfmigrate_sync.convert.code import Code, method_name
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.record.facts import Facts

_NEEDS_SERVERS = "That takes ParameterServerStrategy, which `convert` does not write; `tfmigrate run` runs it as it is"


def check_plan(plan: Plan, code: Code) -> None:
    script = Location(plan.program.script)
    if plan.kind != "legacy":
        raise Refusal("this script already uses a TensorFlow 2 strategy; `tfmigrate run` starts it", script)
    if len(jobs := [job for job in plan.counts if job != plan.ps_job]) > 1:
        raise Refusal(f"the jobs {' and '.join(jobs)} have different roles, and mirrored workers are all alike", script)
    if not any(name.startswith("train.SyncReplicasOptimizer") for name in code.api_names()):
        raise _asynchronous(plan, code)


def check_training(plan: Plan, code: Code, facts: Facts) -> None:
    if not facts.aggregations:
        raise _asynchronous(plan, code, "With these arguments, this")
    for aggregation in sorted(facts.aggregations, key=lambda each: each.origin):
        if aggregation.gradients % facts.workers:
            node = code.at(aggregation.origin[-1])
            counts = f"each update takes {aggregation.gradients} gradients from {facts.workers} workers"
            remedy = f"mirrored workers all give as many; try --workers {aggregation.gradients}"
            raise Refusal(f"{counts}, and {remedy}", code.location(node) if node else Location(plan.program.script))


def _asynchronous(plan: Plan, code: Code, subject: str = "This") -> Refusal:
    updates = [node for node in code.nodes if method_name(node) in ("minimize", "apply_gradients")]
    place = code.location(updates[-1]) if updates else Location(plan.program.script)
    return Refusal(f"{subject.lower()} script trains asynchronously. {_NEEDS_SERVERS}", place)
