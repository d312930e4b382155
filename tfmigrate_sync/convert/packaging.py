"""What an output folder needs besides converted code."""

import ast
import re
import sys
from collections.abc import Mapping
from importlib.metadata import packages_distributions, version
from pathlib import Path

_PACKAGES = {"absl": "absl-py", "google": "protobuf", "numpy": "numpy", "tensorflow": "tensorflow"}
_CODING = re.compile(r"\A((?:#.*\n)?#.*?coding[:=][ \t]*)[-\w.]+")


def as_utf8(text: str) -> str:
    """With the coding line, if there is one, naming the encoding that the output is written in."""
    return _CODING.sub(r"\1utf-8", text)


def requirements(files: Mapping[Path, str]) -> str:
    local = {part.removesuffix(".py") for path in files for part in path.parts}
    nodes = [node for text in files.values() for node in ast.walk(ast.parse(text))]
    modules = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    modules |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    foreign = {name.partition(".")[0] for name in modules} - local - sys.stdlib_module_names
    installed = packages_distributions() if foreign - _PACKAGES.keys() else {}
    packages = {_PACKAGES.get(name) or installed.get(name, [name])[0] for name in foreign}
    # TensorFlow sets no upper bound on NumPy, and fails to import with releases much newer than itself.
    numpy, tensorflow = ([int(part) for part in version(name).split(".")[:2]] for name in ("numpy", "tensorflow"))
    bounds = {"numpy": f"<{numpy[0]}.{numpy[1] + 1}", "tensorflow": f"=={tensorflow[0]}.{tensorflow[1]}.*"}
    return "".join(f"{name}{bounds.get(name, '')}\n" for name in sorted({*packages, *bounds}))
