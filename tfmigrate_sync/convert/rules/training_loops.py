"""A Supervisor or a MonitoredTrainingSession becomes a Loop, which resumes, saves and stops as it did."""

import ast
from collections.abc import Mapping

from tfmigrate_sync.convert.arguments import adapt, arguments, signature, written
from tfmigrate_sync.convert.call_graph import bind
from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.fetches import SLIM_LOOP
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Part, joined, with_item

STAGE = Stage.LOOPS

_MONITORED = "_MonitoredSession"
_PREPARE_SESSION = "master init_op saver checkpoint_dir checkpoint_filename_with_path"
_ITS_METHODS = ("should_stop", "close")


def apply(conversion: Conversion) -> None:
    names: dict[ast.AST, str] = {}  # a binding of a monitored session -> the name of its loop
    for call in conversion.calls():
        api = conversion.code.api(call)
        if api == "train.Supervisor":
            _supervisor(conversion, call)
        elif api == "train.MonitoredTrainingSession":
            _monitored(conversion, call, names)
        elif api == SLIM_LOOP and call in conversion.final_steps:
            _slim(conversion, call)
        elif api == "train.MonitoredSession":
            _created(conversion, call, names)
        elif conversion.values.is_method(call, "SessionManager", "prepare_session", "wait_for_session"):
            _start(conversion, call, _resuming(conversion, bind(call, _PREPARE_SESSION.split())), None)
        elif conversion.values.is_method(call, "Supervisor", "summary_computed"):
            adapt(conversion, call, ["summary", "global_step"], signature("sess summary global_step"), ignored=["sess"])
        elif conversion.values.is_method(call, "Supervisor", "prepare_or_wait_for_session", "managed_session"):
            _start(conversion, call, [receiver(call)], None)
        elif conversion.values.is_method(call, "Supervisor", "stop", "request_stop"):
            conversion.replace(call, receiver(call), f".{method_name(call)}()")
        elif conversion.values.is_method(call, "Supervisor", "stop_on_exception", "wait_for_stop"):
            conversion.replace(call, receiver(call), f".coord.{method_name(call)}()")
        elif conversion.values.is_method(call, "Supervisor", "loop"):
            conversion.leave(call, f"a Supervisor's `{method_name(call)}` has no native form here")
    for node in conversion.shown():
        if conversion.values.is_method(node, _MONITORED, *_ITS_METHODS):
            assert isinstance(node, ast.Call)
            method = "stop" if method_name(node) == "close" else "should_stop"
            conversion.replace(node, f"{_loop_of(conversion, receiver(node), names)}.{method}()")
        elif isinstance(node, ast.With) and conversion.values.is_a(context := node.items[0].context_expr, _MONITORED):
            if not isinstance(context, ast.Call) or conversion.values.calls.callees(context):
                conversion.kept.add(context)
                conversion.restate(node, "with ", *_entered(conversion, context, names), ":")
        elif getattr(node, "attr", "") == "is_chief" and conversion.values.is_a(vars(node)["value"], "Supervisor"):
            conversion.replace(node, f"({needs('cluster.task_index')} == 0)")


def _entered(conversion: Conversion, context: ast.expr, names: dict[ast.AST, str]) -> list[Part]:
    """The loop for a `with`. A function that opened the session must still be called."""
    if not isinstance(context, ast.Call):
        return [_loop_of(conversion, context, names)]
    returns = [n for f in conversion.values.calls.callees(context) for n in ast.walk(f) if isinstance(n, ast.Return)]
    gives_loop = all(
        each.value and conversion.code.api(each.value) == "train.MonitoredTrainingSession" for each in returns
    )
    return [context] if gives_loop else [context, " or ", _loop_of(conversion, context, names)]


def _loop_of(conversion: Conversion, session: ast.expr, names: dict[ast.AST, str]) -> str:
    found = {names.get(definition) for definition in conversion.code.definitions(session)}
    return (found.pop() if len(found) == 1 else None) or needs("loops.Loop.active")


def _start(conversion: Conversion, call: ast.Call, loop: list[Part], name: str | None) -> None:
    """Rewrites the statement that opened a session so that it starts `loop`."""
    parent = conversion.code.parents[call]
    statement = conversion.code.statement(call)
    if isinstance(parent, ast.withitem):
        shown = set(conversion.code.document(call).visible(*statement.head.parts))
        items = [item for item in vars(statement.node)["items"] if item.context_expr in shown]
        own = [*loop, f" as {name}" * bool(name)]
        conversion.restate(call, "with ", *joined(own if item is parent else with_item(item) for item in items), ":")
    elif isinstance(parent, ast.Assign | ast.Expr | ast.Return):
        started = [*loop, ".start()"]
        if call in conversion.model.traced:
            started = [f"{needs('tracing.once')}(lambda: ", *started, ")"]
        conversion.restate(call, f"{name} = " if name else "return " * isinstance(parent, ast.Return), *started)
    else:
        conversion.leave(call, "a session that is opened inside another expression cannot become a loop")


def _supervisor(conversion: Conversion, call: ast.Call) -> None:
    given = arguments(conversion, call)
    common = {"global_step": given.get("global_step"), "init_fn": _init_fn(conversion, given.get("init_fn"))}
    saves = literal(given.get("logdir", ast.Constant(None))) is not None and literal(given.get("saver")) is not None
    if saves:
        options = {"saver": given.get("saver"), "save_secs": given.get("save_model_secs"), "save_at_end": "False"}
        kind = (
            "SummarizingLoop" if {"summary_computed", "summary_writer"} & conversion.code.attributes else "SavingLoop"
        )
        loop = written(needs(f"loops.{kind}"), given["logdir"], **common, **options)
    elif any(
        getattr(node, "attr", "") == "saver" and conversion.values.is_a(vars(node)["value"], "Supervisor")
        for node in conversion.shown()
    ):
        loop = written(needs("loops.SavingLoop"), "None", **common, saver=given.get("saver"))
    else:
        loop = written(needs("loops.Loop"), **common)
    conversion.replace(call, *loop)
    if saves and literal(given.get("summary_op")) is not None and _has_summaries(conversion):
        conversion.note(call, "no thread writes summaries in the background any more; the script's own still are")


def _slim(conversion: Conversion, call: ast.Call) -> None:
    given = arguments(conversion, call)
    if {"train_step_fn", "train_step_kwargs"} & given.keys():
        conversion.leave(call, "write this step function's loop out; it takes a session")
    options: dict[str, Part | list[Part] | None] = {
        "saver": given.get("saver"),
        "save_secs": given.get("save_interval_secs"),
    }
    options["init_fn"] = _init_fn(conversion, given.get("init_fn"))
    if _has_summaries(conversion) and literal(given.get("summary_op")) is not None:
        seconds = given.get("save_summaries_secs", "600")
        options["summaries"] = written(needs("loops.Summaries"), save_secs=seconds, output_dir=given["logdir"])
    counts = {name: given.get(name) for name in ("number_of_steps", "log_every_n_steps")}
    loop = written(needs("loops.SavingLoop"), given["logdir"], global_step=given.get("global_step"), **options)
    conversion.replace(call, *written(needs("loops.train"), conversion.final_steps[call], loop, **counts))


def _init_fn(conversion: Conversion, given: ast.expr | None) -> ast.expr | None:
    """It loses its parameters, which were the session and perhaps the scaffold."""
    if given is None or literal(given) is None:
        return None
    source = conversion.code.resolved(given)
    functions = conversion.values.calls.functions(given) or conversion.code.definitions(given)
    if isinstance(source, ast.Lambda):
        conversion.replace(source, "lambda: ", source.body)
    elif functions and all(isinstance(each, ast.FunctionDef) for each in functions):
        for function in functions:
            parameters = vars(function)["args"].args
            for parameter in parameters[isinstance(conversion.code.parents[function], ast.ClassDef) :]:
                conversion.drop(parameter)
    elif conversion.code.api(source).rpartition(".")[2] != "assign_from_checkpoint_fn":
        conversion.leave(given, "cannot tell which function this is, and it takes a session")
    return given


def _scaffold(conversion: Conversion, given: ast.expr | None) -> dict[str, ast.expr]:
    if given is None or literal(given) is None:
        return {}
    source = conversion.code.resolved(given)
    if isinstance(source, ast.Call) and conversion.code.api(source) == "train.Scaffold":
        return arguments(conversion, source)
    made = [call for call in conversion.calls() if conversion.code.api(call) == "train.Scaffold"]
    if any({"init_fn", "saver"} & arguments(conversion, call).keys() for call in made):
        conversion.leave(given, "cannot tell which Scaffold this is, and so which saver or `init_fn` it has")
    return {}


def _hooks(conversion: Conversion, given: Mapping[str, ast.expr]) -> dict[str, Part | list[Part] | None]:
    names = [name for name in ("hooks", "chief_only_hooks") if name in given]
    return {name: given[name] for name in names if not _has_no_hooks(conversion, given[name])}


def _resuming(conversion: Conversion, given: Mapping[str, ast.expr], **options: Part | list[Part] | None) -> list[Part]:
    """A loop that starts from a checkpoint, if it was given a folder, and saves none by itself."""
    options["init_fn"] = _init_fn(conversion, given.get("init_fn"))
    if file := given.get("checkpoint_filename_with_path"):
        conversion.leave(file, "a loop resumes from a folder; restore this file with a Saver")
    if "checkpoint_dir" not in given:
        return written(needs("loops.Loop"), **options)
    folder = given["checkpoint_dir"]
    return written(needs("loops.SavingLoop"), folder, saver=given.get("saver"), save_secs="None", **options)


def _created(conversion: Conversion, call: ast.Call, names: dict[ast.AST, str]) -> None:
    """Only the chief's session creator had anything to say, and only the chief resumes."""
    code = conversion.code
    creators = [each for each in conversion.calls() if code.api(each) == "train.ChiefSessionCreator"]
    given = arguments(conversion, creators[0]) if creators else {}
    given |= _scaffold(conversion, given.get("scaffold"))
    is_needed = {"checkpoint_dir", "init_fn"} & given.keys()
    if len(creators) > 1 or (is_needed and code.scope(creators[0]) is not code.scope(call)):
        conversion.leave(call, "make this session's one ChiefSessionCreator in the function that opens it")
    loop = _resuming(conversion, given, **_hooks(conversion, arguments(conversion, call)))
    _start(conversion, call, loop, _name_loop(conversion, call, names))


def _monitored(conversion: Conversion, call: ast.Call, names: dict[ast.AST, str]) -> None:
    given = arguments(conversion, call)
    from_scaffold = _scaffold(conversion, given.get("scaffold"))
    options = _hooks(conversion, given) | {"init_fn": _init_fn(conversion, from_scaffold.get("init_fn"))}
    folder = given.get("checkpoint_dir")
    if folder is None or literal(folder) is None:
        loop = written(needs("loops.Loop"), **options)
    else:
        steps = given.get("save_checkpoint_steps")
        options |= {"save_secs": given.get("save_checkpoint_secs", "None" if steps else None), "save_steps": steps}
        options["saver"] = from_scaffold.get("saver")
        seconds = given.get("save_summaries_secs")
        is_off = literal(given.get("save_summaries_steps")) in (0, None) and (
            not seconds or literal(seconds) in (0, None)
        )
        if _has_summaries(conversion) and not is_off:
            every = {"save_steps": given.get("save_summaries_steps", None if seconds else "100"), "save_secs": seconds}
            writer = written(needs("loops.Summaries"), output_dir=given.get("summary_dir", folder), **every)
            options["summaries"] = writer
        loop = written(needs("loops.SavingLoop"), folder, **options)
    _start(conversion, call, loop, _name_loop(conversion, call, names))


def _name_loop(conversion: Conversion, call: ast.Call, names: dict[ast.AST, str]) -> str | None:
    """A loop needs a name only if the script does more with its session than run it."""
    code, name = conversion.code, None
    target = next((node for node in ast.walk(code.statement(call).node or call) if code.assigned(node) is call), None)
    uses = [code.parents[use] for use in code.uses(target)] if target else []
    entered = [use for use in uses if isinstance(use, ast.withitem)]
    if isinstance(target, ast.Name) and (entered or any(getattr(use, "attr", "") in _ITS_METHODS for use in uses)):
        if call in conversion.model.traced and any(use not in conversion.model.traced for use in entered):
            conversion.leave(call, "this builds tensors in the session's arguments; build them on a line before it")
        name = conversion.fresh("loop") if "sess" in target.id.lower() else target.id
        names.update(dict.fromkeys([target, *(item.optional_vars for item in entered if item.optional_vars)], name))
    return name


def _has_no_hooks(conversion: Conversion, hooks: ast.expr) -> bool:
    code = conversion.code
    source = code.resolved(hooks) if all(len(code.uses(each)) == 1 for each in code.definitions(hooks)) else hooks
    return isinstance(source, ast.List) and all(map(conversion.plumbing, source.elts))


def _has_summaries(conversion: Conversion) -> bool:
    return any(name in ("summary.scalar", "summary.histogram", "summary.image") for name in conversion.code.api_names())
