"""A SyncReplicasOptimizer without the hook, queue runner or tokens that it needs."""

import ast
from collections.abc import Iterator

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.subject import Subject
from tfmigrate_sync.check.synchronous import optimizers
from tfmigrate_sync.convert.code import Code, method_name

CODE = "TM104"

_STARTERS = ("make_session_run_hook", "get_chief_queue_runner")
# slim and TFLearn start it themselves, and a script may reach for its private parts.
_STARTED_OTHERWISE = r"\bsync_optimizer\s*=|learning\.train|\._chief_queue_runner|_SyncReplicasOptimizerHook"
_HOOK = "pass `optimizer.make_session_run_hook(is_chief)` to the session's hooks"


def find(subject: Subject) -> Iterator[Finding]:
    found, code = optimizers(subject), subject.code
    if not found or subject.mentions(_STARTED_OTHERWISE):
        return
    starters = [node for node in code.nodes if method_name(node) in _STARTERS]
    if starters and all(_is_unused(code, node) for node in starters):
        effect = "what this returns is never used, so no update is applied and every worker waits in its first step"
        yield Finding(subject.location(starters[0]), CODE, effect, f"{_HOOK}, or start the queue runner on the chief")
    has_tokens = subject.mentions("get_init_tokens_op|make_session_run_hook")
    for optimizer in found:
        at, wanted = subject.location(optimizer.node), optimizer.aggregated or 0
        if not subject.mentions("|".join(_STARTERS)):
            effect = "nothing starts this optimizer, so no update is applied and every worker waits in its first step"
            yield Finding(at, CODE, effect, f"{_HOOK}, or start `get_chief_queue_runner()` on the chief")
        elif not has_tokens and wanted > max(optimizer.workers, default=wanted):
            effect = f"an update takes {wanted} gradients, and without initial tokens each worker gives one and waits"
            yield Finding(at, CODE, effect, "run `optimizer.get_init_tokens_op()` once on the chief")


def _is_unused(code: Code, call: ast.AST) -> bool:
    match code.parents[call]:
        case ast.Assign(targets=[ast.Name(id=name)]):
            reads = [each for each in code.nodes if isinstance(each, ast.Attribute) and each.attr == name]
            return not reads and all(isinstance(getattr(each, "ctx", None), ast.Store) for each in code.mentions(name))
        case parent:
            return isinstance(parent, ast.Expr)
