"""From a program and its facts to the files of the converted program. It runs nothing and writes nothing."""

import ast
import builtins
import os
import re
import sys
from dataclasses import dataclass
from importlib.metadata import packages_distributions, version
from pathlib import Path

from tfmigrate_sync.convert.bundle import bundle, drop_unused_imports
from tfmigrate_sync.convert.code import Code
from tfmigrate_sync.convert.conversion import Conversion, Remark
from tfmigrate_sync.convert.document import Document
from tfmigrate_sync.convert.imports import support_used, with_imports
from tfmigrate_sync.convert.native import is_native
from tfmigrate_sync.convert.rules import all_rules
from tfmigrate_sync.convert.unbound import unbound_names
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.record.facts import Facts
from tfmigrate_sync.source.program import Module

_PACKAGES = {"absl": "absl-py", "numpy": "numpy", "tensorflow": "tensorflow"}
_CODING = re.compile(r"\A((?:#.*\n)?#.*?coding[:=][ \t]*)[-\w.]+")


@dataclass(frozen=True)
class Converted:
    files: dict[Path, str]  # by their paths inside the output folder
    root: Path  # the original's folder that the output folder stands for
    script: Path
    remarks: list[Remark]

    @property
    def is_whole(self) -> bool:
        return all(remark.code != "LEFT" for remark in self.remarks)


def rewrite(plan: Plan, code: Code, facts: Facts) -> Converted:
    conversion = Conversion(plan, code, facts)
    for rule in all_rules():
        rule.apply(conversion)
    conversion.forget_what_is_gone()
    _retire_names(conversion)
    _mark_what_is_left(conversion)
    root = Path(os.path.commonpath([module.path.parent for module in code.documents]))
    marked = {module: str(document) for module, document in code.documents.items()}
    imported = frozenset(_names_taken_from_modules(code))
    files = {module.path.relative_to(root): _finished(text, imported) for module, text in marked.items()}
    if not conversion.left:
        for module in marked:
            _check_names(conversion, module, files[module.path.relative_to(root)])
    files |= bundle(support_used("".join(marked.values())))
    files[Path("requirements.txt")] = _requirements(
        files, {part.removesuffix(".py") for p in files for part in p.parts}
    )
    return Converted(files, root, plan.program.script.relative_to(root), sorted(conversion.remarks))


def _check_names(conversion: Conversion, module: Module, text: str) -> None:
    """A name that has lost its binding may be on a line that verifying never reaches."""
    for name in unbound_names(text).keys() - unbound_names(module.text).keys():
        uses = [node for node in conversion.shown() if isinstance(node, ast.Name) and node.id == name]
        place = next(
            (use for use in uses if conversion.code.module(use) is module), conversion.code.documents[module].tree
        )
        conversion.leave(place, f"`{name}` is gone from native code, but this line uses it")


def _retire_names(conversion: Conversion) -> None:
    """What is still called `feed_dict` or `sess` is now an ordinary value."""
    successors: dict[str, str] = {}
    for node in conversion.shown():
        name = getattr(node, "id", None) or getattr(node, "arg", None) or getattr(node, "attr", None)
        if not name or is_native(name) or conversion.left:
            continue
        if name not in successors:
            wish = "feed" if name == "feed_dict" else name.replace("placeholder", "input").replace("sess", "loop")
            successors[name] = conversion.fresh(wish if wish != name else f"{name}_")
        if isinstance(node, ast.keyword):
            conversion.replace(node, f"{successors[name]}=", node.value)
        else:
            base = [node.value, "."] if isinstance(node, ast.Attribute) else []
            conversion.replace(node, *base, successors[name])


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
    if "*" in names:
        names |= {node.id for node in code.nodes if isinstance(node, ast.Name)} - set(vars(builtins))
    return names | {node.attr for node in code.nodes if isinstance(node, ast.Attribute)}


def _finished(marked: str, imported: frozenset[str]) -> str:
    if not marked.strip():
        return ""
    document = Document(with_imports(marked))
    drop_unused_imports(document, imported)
    return _CODING.sub(r"\1utf-8", str(document))


def _requirements(files: dict[Path, str], local: set[str]) -> str:
    nodes = [node for text in files.values() for node in ast.walk(ast.parse(text))]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    foreign = {name.partition(".")[0] for name in modules} - local - sys.stdlib_module_names
    installed = packages_distributions() if foreign - _PACKAGES.keys() else {}
    packages = {_PACKAGES.get(name) or installed.get(name, [name])[0] for name in foreign}
    series = ".".join(version("tensorflow").split(".")[:2])
    return "".join(f"{name}>={series}\n" if name == "tensorflow" else f"{name}\n" for name in sorted(packages))
