"""Python 2 source as Python 3 source, with the comments kept and every statement on its line."""

import re
from collections.abc import Collection, Sequence
from importlib import import_module
from io import StringIO
from pathlib import Path

from fissix.fixer_base import BaseFix
from fissix.pgen2 import token, tokenize
from fissix.pgen2.parse import ParseError
from fissix.refactor import RefactoringTool

from tfmigrate_sync.errors import Location, Refusal
from tfmigrate_sync.source.python2 import fixers, lines, text_files
from tfmigrate_sync.source.text import TOO_DEEP

Fixer = str | type[BaseFix]  # a string names one of fissix's own

SYNTAX: list[Fixer] = [fixers.FixPrint, fixers.FixStrings, fixers.FixAsyncName]
SYNTAX += ["except", "exec", "ne", "numliterals", "paren", "raise", "repr", "tuple_params"]

# fissix rewrites these names wherever it sees them, so a module that defines one itself goes without its fixer.
BUILTINS = (
    *("apply", "basestring", "execfile", "filter", "input", "intern", "long"),
    *("map", "raw_input", "reduce", "reload", "unicode", "zip"),
)

# A fixer takes long to load, so each is used only on text that matches its pattern.
LIBRARY: dict[Fixer, str] = {
    "dict": r"\.(iter|view)?(items|keys|values)\(",
    "funcattrs": r"\.func_",
    "has_key": r"\.has_key\b",
    "imports": r"import",
    "itertools": r"\bi(map|zip|filter)",
    "itertools_imports": r"from itertools",
    "metaclass": r"__metaclass__",
    "next": r"\.next\(|def next\(",
    "nonzero": r"__nonzero__",
    "renames": r"\bmaxint\b",
    "sorted": r"\bcmp\s*=",
    "standarderror": r"StandardError",
    "urllib": r"urllib",
    "xrange": r"\bx?range\b",
    "xreadlines": r"xreadlines",
    fixers.FixDefaultEncoding: r"setdefaultencoding",
    fixers.FixPickleLoad: r"\.loads?\(",
}


def expand_indentation(text: str) -> str:
    """Where blocks are indented with both tabs and spaces, a tab reaches the next multiple of 8, as in Python 2."""
    try:
        tokens = list(tokenize.generate_tokens(StringIO(text).readline))
    except (tokenize.TokenError, IndentationError):
        return text  # the parser will say what is wrong
    rows = text.split("\n")
    inside_strings = {
        row for kind, _, start, end, _ in tokens if kind == token.STRING for row in range(start[0], end[0])
    }
    margins = {row: line[: len(line) - len(line.lstrip(" \t"))] for row, line in enumerate(rows)}
    statement_margins, starts_statement = "", True
    for kind, _, (line, _), _, _ in tokens:
        if kind not in (token.COMMENT, token.NL, token.INDENT, token.DEDENT):
            statement_margins += margins.get(line - 1, "") if starts_statement else ""
            starts_statement = kind == token.NEWLINE
    if not {" ", "\t"} <= set(statement_margins):
        return text
    for row in margins.keys() - inside_strings:
        rows[row] = margins[row].expandtabs(8) + rows[row].lstrip(" \t")
    return "\n".join(rows)


def modernise_syntax(text: str, path: Path) -> str:
    """Rewrites only what Python 3 cannot parse. Raises SyntaxError if Python 2 could not either."""
    return _rewrite(text, path, SYNTAX)


def rename_async(text: str, path: Path) -> str:
    """`async` was a name up to Python 3.6, so it is no sign of Python 2."""
    return _rewrite(text, path, [fixers.FixAsyncName], print_function=True)


def modernise_library(text: str, path: Path, bound: Collection[str], in_package: bool) -> str:
    """Rewrites the builtins, methods and modules that have changed, in text that Python 3 can parse."""
    words = set(re.findall(r"\w+", text))
    chosen: list[Fixer] = [name for name in BUILTINS if name in words and name not in bound]
    chosen += [fixer for fixer, pattern in LIBRARY.items() if re.search(pattern, text)]
    if "unichr" in words and "unicode" not in words:
        chosen.append("unicode")
    if "file" in words and "file" not in bound:
        chosen.append(fixers.FixFile)
    if in_package:
        chosen.append("import")
    text = _rewrite(text, path, chosen, print_function=True)
    return text_files.open_as_text(text_files.buffer_by_line(text)) if words & {"open", "fdopen", "file"} else text


class _Tool(RefactoringTool):
    """Takes fixers as classes too; the base class wants a module for each."""

    def get_fixers(self) -> tuple[list[BaseFix], list[BaseFix]]:
        made = [_fixer_class(fixer)(self.options, self.fixer_log) for fixer in self.fixers]
        made.sort(key=lambda fixer: fixer.run_order)
        return [f for f in made if f.order == "pre"], [f for f in made if f.order == "post"]

    def log_message(self, message: str, *arguments: object) -> None:
        """Only the command line prints."""


def _fixer_class(fixer: Fixer) -> type[BaseFix]:
    if isinstance(fixer, str):
        return getattr(import_module(f"fissix.fixes.fix_{fixer}"), "Fix" + fixer.title().replace("_", ""))
    return fixer


def _rewrite(text: str, path: Path, chosen: Sequence[Fixer], print_function: bool = False) -> str:
    print_function = print_function or bool(re.search(r"^from __future__ import[\s\w,(\\]*print_function", text, re.M))
    tool = _Tool(chosen, {"print_function": print_function})
    try:
        tree = tool.driver.parse_string(text if text.endswith("\n") else text + "\n")
        tree.future_features = {"unicode_literals"} & set(re.findall(r"\w+", text))
        starts = lines.statement_starts(tree)
        tool.refactor_tree(tree, str(path))
        lines.restore(tree, starts)
        return str(tree)
    except ParseError as error:
        line, column = error.context[1]
        raise SyntaxError("invalid syntax", (str(path), line, column + 1, None)) from None
    except tokenize.TokenError as error:
        raise SyntaxError(error.args[0], (str(path), error.args[1][0], 0, None)) from None
    except RecursionError:
        raise Refusal(TOO_DEEP, Location(path)) from None
