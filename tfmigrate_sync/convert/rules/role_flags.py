"""The task's index and the number of workers come from TF_CONFIG, and the flags that gave them go."""

import ast
import json

from tfmigrate_sync.convert.code import literal, method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.imports import needs
from tfmigrate_sync.convert.role_inputs import input_read_by, is_argv, is_in_config, option_branch
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.text import Part
from tfmigrate_sync.record.facts import Items
from tfmigrate_sync.source.roles import Input

STAGE = Stage.BLOCKS


def apply(conversion: Conversion) -> None:
    code = conversion.code
    for node in conversion.shown():
        parent = code.parents.get(node)
        if read := input_read_by(conversion, node):
            is_getopts = isinstance(node, ast.Name)
            is_converted = isinstance(parent, ast.Call) and code.dotted(parent.func) == "int"
            outer = parent if parent and is_converted else node
            if read.meaning == "hosts" and getattr(parent, "attr", "") == "split":
                outer = node = code.parents[code.parents[node]]
            conversion.replace(outer, _stand_in(conversion, read, node))
            if is_getopts:
                _hoist(conversion, option_branch(conversion, outer), read)
        elif is_in_config(conversion, node, "index"):
            conversion.replace(node, _index(conversion))
        elif is_in_config(conversion, node, "type"):
            conversion.replace(node, _job(conversion))
        elif isinstance(node, ast.Call):
            _count(conversion, node)
            _remove_definition(conversion, node)
        elif isinstance(node, ast.expr) and is_argv(conversion, node):
            _shift_position(conversion, node)


def _hoist(conversion: Conversion, branch: ast.If | None, read: Input) -> None:
    """What the loop over getopt's pairs did for one of the cluster's options is now always done, after the loop."""
    code = conversion.code
    loops = [each for each in code.ancestors(branch) if isinstance(each, ast.For | ast.Try)] if branch else []
    if not branch or not loops or not (statement := code.statement(branch)).body:
        return
    document, body = code.document(branch), list(statement.body)
    for each in body:
        document.detach(each)
    document.insert_after(code.statement(loops[-1]), *body)
    conversion.note(branch, f"`{read.name}` is no longer an argument: the cluster comes from TF_CONFIG")
    document.unwrap(statement, statement.clauses[-1])


def _job(conversion: Conversion) -> str:
    worker, chief = _constant(conversion.worker_job), conversion.chief_job
    return f"({_constant(chief)} if {needs('cluster.task_index')} == 0 else {worker})" if chief else worker


def _index(conversion: Conversion) -> str:
    return f"max({needs('cluster.task_index')} - 1, 0)" if conversion.chief_job else needs("cluster.task_index")


def _workers(conversion: Conversion) -> str:
    return f"({needs('cluster.num_workers')} - 1)" if conversion.chief_job else needs("cluster.num_workers")


def _stand_in(conversion: Conversion, read: Input, node: ast.AST) -> str:
    counts = conversion.plan.counts
    if read.meaning == "count":
        everyone = f"({needs('cluster.num_workers')} + {counts.get(conversion.plan.ps_job, 0)})"
        return {conversion.worker_job: _workers(conversion), None: everyone}.get(read.job) or str(
            counts.get(read.job or "", 0)
        )
    if conversion.chief_job and read.meaning in ("job", "index"):
        return _job(conversion) if read.meaning == "job" else _index(conversion)
    if read.meaning == "hosts":
        parts = {conversion.chief_job: "[:1]", conversion.worker_job: "[1:]" * bool(conversion.chief_job), None: ""}
        hosts = needs("cluster.hosts") + parts[read.job] if read.job in parts else "[]"
        is_list = method_name(node) == "split" or any(isinstance(value, Items) for value in conversion.values(node))
        return hosts if is_list else f'",".join({hosts})'
    first, *others = [int(each) if str(each).isdigit() else each for each in read.in_workers]  # type: ignore[call-overload]
    index = needs("cluster.task_index")
    if type(first) is int and read.meaning != "job" and others == list(range(first + 1, first + 1 + len(others))):
        return f"({index} + {first})" if first else index
    if all(each == first for each in others):
        return _constant(first)
    return f"({_constant(first)} if {index} == 0 else {_constant(others[0])})"


def _constant(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _count(conversion: Conversion, call: ast.Call) -> None:
    job: object = None
    if not call.args:
        return
    if conversion.code.dotted(call.func) == "len" and conversion.values.is_a(call.args[0], "str"):
        return
    if conversion.code.dotted(call.func) == "len":
        job = conversion.plumbing.job_of(call.args[0])
        if conversion.values.is_method(call.args[0], "ClusterSpec", "job_tasks"):
            job = literal(vars(call.args[0])["args"][0])
    elif conversion.values.is_method(call, "ClusterSpec", "num_tasks"):
        job = literal(call.args[0])
    elif conversion.values.is_method(call, "ClusterSpec", "task_address", "job_tasks"):
        index: list[Part] = ["[", *call.args[1:], "]"] if method_name(call) == "task_address" else []
        if literal(call.args[0]) == conversion.worker_job:
            conversion.replace(call, needs("cluster.hosts"), *index)
    if isinstance(job, str) and job in conversion.plan.counts:
        count = str(conversion.plan.counts[job])  # the script may divide by it, or subtract it from a rank
        conversion.replace(call, _workers(conversion) if job == conversion.worker_job else count)


def _remove_definition(conversion: Conversion, call: ast.Call) -> None:
    name = method_name(call) or getattr(call.func, "id", "")
    gone = {each.name for each in conversion.plan.inputs if each.channel == "flag"}
    if name == "mark_flags_as_required" and call.args and (listed := getattr(call.args[0], "elts", [])):
        for each in [each for each in listed if literal(each) in gone]:
            conversion.drop(each)
        if gone.issuperset(map(literal, listed)):
            conversion.remove(call)
    if not name.startswith(("DEFINE_", "add_argument", "add_option", "mark_flag_as_required", "register_validator")):
        return
    spellings = [literal(each) for each in call.args[: 1 if name.startswith("DEFINE_") else None]]
    spellings += [literal(each.value) for each in call.keywords if each.arg in ("dest", "name", "flag_name")]
    names = {each.lstrip("-").replace("-", "_") for each in spellings if isinstance(each, str)}
    for each in conversion.plan.inputs:
        if each.channel in ("flag", "positional") and each.name in names and each.meaning != "config":
            if name == "add_argument" and _is_read_wholesale(conversion, each):
                conversion.replace(
                    call, receiver(call), f".set_defaults({each.name}={_stand_in(conversion, each, call)})"
                )
            else:
                conversion.remove(call)
            conversion.note(call, f"`{each.name}` is no longer an argument: the cluster comes from TF_CONFIG")


def _is_read_wholesale(conversion: Conversion, option: Input) -> bool:
    """As in `main(**vars(arguments))` or `settings["task_index"]`, where no one expression stands for the option."""
    code = conversion.code
    is_spread = "__dict__" in code.attributes or bool(code.mentions("vars"))
    is_parameter = any(isinstance(each, ast.arg) for each in code.mentions(option.name))
    is_unpacked = any(isinstance(node, ast.keyword) and not node.arg for node in code.nodes)
    keys = [node.slice for node in code.nodes if isinstance(node, ast.Subscript)] if is_spread else []
    return is_spread and ((is_parameter and is_unpacked) or option.name in map(literal, keys))


def _shift_position(conversion: Conversion, argv: ast.expr) -> None:
    """The arguments that came after those of the cluster move forward."""
    gone = [int(each.name) for each in conversion.plan.inputs if each.channel == "argv"]
    parent = conversion.code.parents[argv]
    numbers: list[ast.expr | None] = []
    match parent, conversion.code.parents.get(parent):
        case ast.Subscript(slice=ast.Slice(lower=lower, upper=upper)), _:
            numbers = [lower, upper]
        case ast.Subscript(slice=index), _:
            numbers = [index]
        case ast.Call(func=ast.Name(id="len")), ast.Compare(comparators=[length]):
            numbers = [length]
    for number in numbers:
        if number and isinstance(old := literal(number), int) and (before := sum(at < old for at in gone)):
            conversion.replace(number, str(old - before))
            if old - before == 1:
                _drop_usage_check(conversion, conversion.code.parents[number])


def _drop_usage_check(conversion: Conversion, test: ast.AST) -> None:
    """One that only asked for the cluster's arguments."""
    check = conversion.code.parents[test]
    is_too_few = isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.NotEq | ast.Lt)
    if is_too_few and isinstance(check, ast.If) and not check.orelse:
        conversion.remove(check)
