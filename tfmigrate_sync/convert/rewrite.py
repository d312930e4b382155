"""From a program and its facts to the files of the converted program. It runs nothing and writes nothing."""

import ast
import symtable
import traceback
from dataclasses import dataclass
from pathlib import Path

from tfmigrate_sync.convert import leftovers, lint
from tfmigrate_sync.convert.bundle import bundle, drop_unused_imports
from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.convert.conversion import Conversion, Remark
from tfmigrate_sync.convert.document import Document
from tfmigrate_sync.convert.imports import support_used, with_imports
from tfmigrate_sync.convert.native import is_native
from tfmigrate_sync.convert.packaging import as_utf8, requirements
from tfmigrate_sync.convert.rules import all_rules
from tfmigrate_sync.convert.target import Choice, Target, choose
from tfmigrate_sync.convert.unreached import remove_unreached
from tfmigrate_sync.convert.wrapping import wrapped
from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.record.facts import Facts


@dataclass(frozen=True)
class Converted:
    files: dict[Path, str]  # by their paths inside the output folder
    root: Path  # the original's folder that the output folder stands for
    script: Path
    remarks: list[Remark]
    target: Target

    @property
    def is_whole(self) -> bool:
        return all(remark.code != "LEFT" for remark in self.remarks)


def rewrite(
    plan: Plan, code: Code, facts: Facts, folder: Path | None = None, strategy: Choice | None = None
) -> Converted:
    try:
        return _rewrite(Conversion(plan, code, facts, choose(facts, strategy), folder))
    except Refusal:
        raise
    except Exception as error:  # a rule met code of a shape that it does not know
        problem = f"`convert` cannot handle this code ({type(error).__name__}); `tfmigrate run` runs it as it is"
        raise Refusal(problem, _place_of(error, code) or Location(plan.program.script)) from error


def _place_of(error: Exception, code: Code) -> Location | None:
    """The part of the script that the innermost frame was working on."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        for value in frame.f_locals.values():
            if isinstance(value, ast.expr | ast.stmt) and value in code.parents:
                return code.location(value)
    return None


def _rewrite(conversion: Conversion) -> Converted:
    plan, code, root = conversion.plan, conversion.code, conversion.root
    remove_unreached(conversion, lambda node: leftovers.looks_like_run(conversion, node))
    for rule in all_rules():
        rule.apply(conversion)
    conversion.forget_what_is_gone()
    leftovers.leave_session_calls(conversion)
    leftovers.leave_unswitched_updates(conversion)
    if conversion.left:
        remove_unreached(conversion, conversion.left.__contains__)
        conversion.forget_what_is_gone()
    _mark_what_is_left(conversion)
    successors = {} if conversion.left else _retired_names(conversion)
    marked = {module: str(document) for module, document in code.documents.items()}
    imported = frozenset(_names_taken_from_modules(code))
    files = {module.path.relative_to(root): _finished(text, imported) for module, text in marked.items()}
    for module in [] if conversion.left else marked:
        leftovers.leave_unbound_names(conversion, module, files[module.path.relative_to(root)])
    files = {path: lint.renamed(text, successors) for path, text in files.items()}
    for module, document in code.documents.items():
        path = module.path.relative_to(root)
        files[path] = lint.with_excuses(
            wrapped(lint.with_room_after_definitions(files[path], module.text), module.text, document.step)
        )
    for path, text in files.items():
        symtable.symtable(text, str(path), "exec")  # raises what parsing alone does not
    beside_script = plan.program.script.parent.relative_to(root)  # the one folder that Python is sure to search
    support = bundle(support_used("".join(marked.values())), conversion.target.has_servers)
    files |= {beside_script / path: text for path, text in support.items()}
    files[Path("requirements.txt")] = requirements(files)
    return Converted(files, root, plan.program.script.relative_to(root), sorted(conversion.remarks), conversion.target)


def _retired_names(conversion: Conversion) -> dict[str, str]:
    """What the script still calls `feed_dict` or `sess` is now an ordinary value, and gets another name."""
    successors = {}
    for node in conversion.shown():
        is_binding = isinstance(node, ast.arg | ast.FunctionDef | ast.ClassDef)
        if is_binding or isinstance(getattr(node, "ctx", None), ast.Store):
            name = next((vars(node)[field] for field in ("id", "arg", "attr", "name") if field in vars(node)), "")
            if not is_native(name) and name not in successors:
                wish = name.replace("feed_dict", "feed").replace("placeholder", "input").replace("sess", "loop")
                wish = wish.replace("Session", "Loop")
                verb = [f"make_{wish}"] * isinstance(node, ast.FunctionDef)
                successors[name] = conversion.fresh(wish if wish != name else f"{name}_", *verb)
    return successors


def _mark_what_is_left(conversion: Conversion) -> None:
    reasons = {remark.location: remark.message for remark in conversion.remarks if remark.code == "LEFT"}
    for node in sorted(conversion.left, key=conversion.code.location):
        reason = " ".join(reasons[conversion.code.location(node)].split())
        conversion.code.statement(node).head.above.append(f"# TODO: not converted: {reason}")


def _names_taken_from_modules(code: Code) -> set[str]:
    """A module's unused import stays if another module may get that name from it."""
    if len(code.documents) == 1:
        return set()
    local = {module.name for module in code.documents}
    imports = [node for node in code.nodes if isinstance(node, ast.ImportFrom) and (node.level or node.module in local)]
    names = {alias.name for node in imports for alias in node.names}
    for node in code.nodes if "*" in names else []:
        if isinstance(node, ast.Name) and all(getattr(each, "name", "") == "*" for each in code.definitions(node)):
            names.add(node.id)
    members = [node for node in code.nodes if isinstance(node, ast.Attribute)]
    homes = {name.rpartition(".")[2] for name in local}
    return names | {node.attr for node in members if (code.dotted(node.value) or "").rpartition(".")[2] in homes}


def _finished(marked: str, imported: frozenset[str]) -> str:
    if not marked.strip():
        return ""
    document = Document(lint.without_repeated_imports(with_imports(marked)))
    drop_unused_imports(document, imported)
    return as_utf8(str(document))
