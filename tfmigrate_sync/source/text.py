"""A file's text and its syntax tree, or a refusal that says what is wrong with it."""

import ast
import warnings
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path

from tfmigrate_sync.errors import Location, Refusal

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 200  # every later pass recurses over the tree, a few frames to a level
TOO_DEEP = f"the code is nested more than {MAX_DEPTH} levels deep"


def read_bytes(path: Path, limit: int) -> bytes:
    whole_file = Location(path)
    try:
        if not path.is_file():
            raise Refusal("this is not a file" if path.exists() else "no such file", whole_file)
        if path.stat().st_size > limit:
            raise Refusal(f"the file is larger than {limit // 2**20} MiB, the limit for source code", whole_file)
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"cannot read the file: {error.strerror}", whole_file) from None


def read_text(path: Path) -> str:
    """Decodes a file as Python does, by its BOM or coding line, with "\\n" for every line end."""
    content, whole_file = read_bytes(path, MAX_BYTES), Location(path)
    if b"\0" in content:
        raise Refusal("the file is binary or UTF-16; Python source must be text, such as UTF-8", whole_file)
    try:
        return decode_source(content)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        advice = "save the file as UTF-8, or name its encoding in a `# coding:` line"
        raise Refusal(f"this line is not valid {error.encoding}; {advice}", Location(path, line)) from None
    except (SyntaxError, LookupError) as error:
        raise Refusal(f"cannot decode the file ({error}); save it as UTF-8", whole_file) from None


def parse(text: str, path: Path) -> ast.Module:
    """Parses Python 3. Raises SyntaxError for all that the compiler rejects, such as a stray `return`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, str(path))
            _limit_depth(tree, path)
            compile(tree, str(path), "exec", dont_inherit=True)
    except (RecursionError, MemoryError):  # the parser reports a full stack as either
        raise Refusal(TOO_DEEP, Location(path)) from None
    return tree


def syntax_refusal(error: SyntaxError, path: Path) -> Refusal:
    return Refusal(f"syntax error: {error.msg}", Location(path, error.lineno or 0, max(error.offset or 0, 0)))


def dotted_name(node: ast.AST) -> str:
    """`a.b.c` as text; a part that is no name, as in `f().c`, is left empty."""
    if isinstance(node, ast.Attribute):
        return f"{dotted_name(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def bound_names(tree: ast.AST) -> Iterator[str]:
    """The names that the code binds, in any of its scopes."""
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.ExceptHandler(name=str(name)):
                yield name
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name
            case ast.alias(name=name, asname=alias):
                yield alias or name.partition(".")[0]


def _limit_depth(tree: ast.Module, path: Path) -> None:
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return
    raise Refusal(TOO_DEEP, Location(path, max(getattr(node, "lineno", 0) for node in level)))
