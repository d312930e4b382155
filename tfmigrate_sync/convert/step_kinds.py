"""Chooses the decorators that make a function a step."""

import ast

from tfmigrate_sync.convert.arguments import arguments
from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.feeds import name_of
from tfmigrate_sync.convert.fetches import Fetch
from tfmigrate_sync.convert.paths import Unreachable


def decorators(conversion: Conversion, fetches: list[Fetch], given: list[str]) -> list[str]:
    """Outermost first. `given` are the keyword arguments that the step passes to the model."""
    causes = {conversion.code.at(stack[-1]) for fetch in fetches for stack in conversion.model.effects_of(fetch)}
    if starts := set(filter(conversion.values.starts_on_inputs, causes)):
        tensors = [tensor for fetch in fetches for tensor in fetch.tensors]
        if starts != causes or fetches[0].choice or not all(map(conversion.plumbing.is_gone, tensors)):
            raise Unreachable("this starts an iterator and does something else too; give the iterator its own call")
        return ["feeding.restarts"]
    if any(conversion.values.queue_verb(cause) in ("enqueue", "close") for cause in causes):
        if fetches[0].choice or not conversion.model.training.isdisjoint(fetches):
            raise Unreachable("this fills a queue and does something else too; give the queue its own call")
        return ["filling.step"]
    inputs = {argument.partition("=")[0] for argument in given}
    return [
        *["loops.unobserved"] * _passes_hooks_by(conversion, fetches[0]),
        *["feeding.choosing"] * (not inputs.isdisjoint(handles(conversion).values())),
        "choices.step" if fetches[0].choice else "steps.step",
    ]


def handles(conversion: Conversion) -> dict[ast.Call, str | None]:
    """The feedable iterators, each with the input that chooses what it reads."""
    if "from_string_handle" not in conversion.code.attributes:
        return {}
    calls = [call for call in conversion.calls() if conversion.code.api(call) == "data.Iterator.from_string_handle"]
    return {
        call: name_of(conversion, conversion.values(arguments(conversion, call)["string_handle"])) for call in calls
    }


def _passes_hooks_by(conversion: Conversion, fetch: Fetch) -> bool:
    """Hooks saw only the runs of the monitored session, and not those of the session inside it."""
    code, values, call = conversion.code, conversion.values, fetch.call
    names = code.api_names()
    has_hooks = any(name.endswith("Hook") or name.startswith("summary.") for name in names)
    if fetch.kind != "run" or not has_hooks or not any(name.startswith("train.Monitored") for name in names):
        return False
    classes = [outer for outer in code.ancestors(call) if isinstance(outer, ast.ClassDef)]
    if any(code.api(base).endswith("Hook") for outer in classes for base in outer.bases):
        return True
    if method_name(call) == "run_step_fn":
        return method_name(vars(call.args[0])["body"]) == "run"
    is_raw = values.is_method(call, "BaseSession", "run")
    return is_raw and not code.api(code.resolved(receiver(call))).endswith("Session")
