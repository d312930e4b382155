"""The other workers make the collective calls too, in a branch of their own. What they save is thrown away."""

import ast
import json
from pathlib import PurePath

from tfmigrate_sync.check.finding import Finding
from tfmigrate_sync.check.findings import lone_collective
from tfmigrate_sync.check.findings.lone_collective import Lone
from tfmigrate_sync.convert.document import Statement, new
from tfmigrate_sync.convert.text import Part, Stretch, joined
from tfmigrate_sync.repair.editor import Editor, else_branch, names_in
from tfmigrate_sync.repair.rules import Stage
from tfmigrate_sync.source.flow.values import truth
from tfmigrate_sync.source.text import bound_names

FINDING = lone_collective.CODE
STAGE = Stage.CALLS

_SCRATCH = "unused_folder"
_WHY = "# Every worker has to take part in this, or the others wait for ever."


def apply(editor: Editor, findings: list[Finding]) -> None:
    by_branch: dict[ast.AST, list[Finding]] = {}
    for finding in findings:
        statement = editor.code.statement(finding.evidence.entry.node).node
        if statement and not hasattr(statement, "body"):
            by_branch.setdefault(editor.code.parents[statement], []).append(finding)
    for choice, found in by_branch.items():
        if isinstance(choice, ast.If):
            _mirror(editor, choice, found)


def _mirror(editor: Editor, choice: ast.If, findings: list[Finding]) -> None:
    lones: list[Lone] = [finding.evidence for finding in findings]
    document, statement = editor.code.document(choice), editor.code.statement(choice)
    in_body = editor.code.statement(lones[0].entry.node) in statement.body
    operands = _conjuncts(choice.test) if in_body else []
    others = [each for each in operands if not _tells_roles(editor, lones[0], each, True)]
    if len(others) == len(operands) and (operands or not _tells_roles(editor, lones[0], choice.test, in_body)):
        return
    own = {name for each in (choice.body if in_body else choice.orelse) for name in bound_names(each)}
    copies = [copy for lone in lones if (copy := _counterpart(editor, lone, own))]
    if len(copies) < len(lones):
        return  # collectives pair up by their order, so it is all or none
    copies[0].head.above = [_WHY]
    if others:
        tests: list[Part | list[Part]] = [
            ["(", each, ")"] if isinstance(each, ast.BoolOp | ast.IfExp) else each for each in others
        ]
        copies = [new("if ", *joined(tests, " and "), ":", body=copies)]
        copies[0].is_elif = not choice.orelse
    document.insert(else_branch(statement) if in_body else statement.body, 0, copies)
    for finding, lone in zip(findings, lones, strict=True):
        if lone.path is not None:
            editor.need(choice, "os", "tempfile")
        where = "" if lone.path is None else ", to a temporary folder"
        editor.note(finding, f"the other workers now call `{lone.entry.method}` too{where}")


def _conjuncts(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else []


def _tells_roles(editor: Editor, lone: Lone, test: ast.expr, for_caller: bool) -> bool:
    """Whether a condition depends on the task's place, and on nothing else."""
    own, other = (worker.journal.outcomes[test] for worker in (lone.caller, lone.absent))
    is_role = all(value.sources <= editor.subject.study.claimed for value in own + other)
    return is_role and set(map(truth, own)) == {for_caller} and set(map(truth, other)) == {not for_caller}


def _counterpart(editor: Editor, lone: Lone, own: set[str]) -> Statement | None:
    """`own` are the names that only the calling worker has."""
    call, original = lone.entry.node, editor.code.statement(lone.entry.node)
    if lone.entry.method == "ModelCheckpoint":  # it knows by itself which worker keeps what it saves
        is_plain = isinstance(original.node, ast.Expr) and own.isdisjoint(names_in(original.node))
        return _like(original, *original.head.parts) if is_plain else None
    if lone.path is None:
        return _like(original, call) if own.isdisjoint(names_in(call)) and lone.entry.method != "save" else None
    named = [each.value for each in call.keywords if each.arg in ("filepath", "export_dir", "file_prefix")]
    paths = [*call.args[lone.path :], *named]
    rest = [each for each in (call.func, *call.args, *(k.value for k in call.keywords)) if each not in paths[:1]]
    if not paths or any(own & names_in(each) for each in rest) or not (name := _file_name(lone, paths[0], own)):
        return None
    document = editor.code.document(call)
    (start, end), (first, last) = document.bounds(call), document.bounds(paths[0])
    path = [f"os.path.join({_SCRATCH}, ", *name, ")"]
    save = _like(original, Stretch(call, start, first), *path, Stretch(call, last, end))
    return new(f"with tempfile.TemporaryDirectory() as {_SCRATCH}:", body=[save])


def _file_name(lone: Lone, path: ast.expr, own: set[str]) -> list[Part]:
    """It keeps the suffix, which decides the format, and so which collectives there are."""
    if own.isdisjoint(names_in(path)) and not isinstance(path, ast.Constant):
        return ["os.path.basename(", path, ")"]
    value = lone.entry.call.argument(lone.path, "filepath", "export_dir", "file_prefix").data
    return [json.dumps("".join(["model", *PurePath(value).suffixes]))] if isinstance(value, str) else []


def _like(original: Statement, *parts: Part) -> Statement:
    statement = new(*parts)
    statement.head.indent = original.head.indent
    return statement
