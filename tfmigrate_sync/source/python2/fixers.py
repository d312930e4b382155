"""The rewrites that fissix lacks, or does in a way that the author would not recognise."""

from typing import Any

from fissix.fixer_base import BaseFix
from fissix.fixer_util import Call, Comma, KeywordArg, Name, String, syms
from fissix.fixes import fix_print, fix_unicode
from fissix.pgen2 import token
from fissix.pytree import Leaf, Node

Results = dict[str, Any]


class FixPrint(fix_print.FixPrint):
    """Leaves `print(a, b)` alone: Python 2 showed a tuple, but nobody meant one."""

    def transform(self, node: Node, results: Results) -> Node | None:
        printed = node.children[1:]
        if len(printed) == 1 and printed[0].type == syms.atom and printed[0].children[0].type == token.LPAR:
            return None
        return super().transform(node, results)


class FixStrings(fix_unicode.FixUnicode):
    """Only the literals: `ur"..."`, and a `\\u` that was no escape, as in a Windows path."""

    PATTERN = "STRING"

    def transform(self, node: Leaf, results: Results) -> Leaf | None:
        return None if node.value[0] in "rRbB" else super().transform(node, results)


class FixAsyncName(BaseFix):
    """`async` was an ordinary name, and a natural one for a flag in these scripts."""

    PATTERN = "power< owner=any+ trailer< '.' 'async' > rest=any* > | name='async'"
    order = "pre"

    def transform(self, node: Node, results: Results) -> Node | None:
        if "name" in results:
            return Name("async_", prefix=node.prefix)
        owner = [part.clone() for part in results["owner"]]
        owner[0].prefix = ""
        read = Call(Name("getattr"), [*owner, Comma(), String('"async"', prefix=" ")])
        return Node(syms.power, [read, *(part.clone() for part in results["rest"])], prefix=node.prefix)


class FixDefaultEncoding(BaseFix):
    """`sys.setdefaultencoding("utf-8")` asks for what Python 3 does anyway."""

    PATTERN = "power< 'sys' trailer< '.' 'setdefaultencoding' > trailer< '(' any ')' > >"

    def transform(self, node: Node, results: Results) -> Leaf:
        return Name("pass", prefix=node.prefix)


class FixPickleLoad(BaseFix):
    """The arrays in a pickle that Python 2 wrote can only be read as Latin-1."""

    PATTERN = """
        power< ('pickle' | 'cPickle' | 'pkl') trailer< '.' ('load' | 'loads') >
               call=trailer< '(' (not(arglist | argument) any) ')' > any* >
    """

    def transform(self, node: Node, results: Results) -> None:
        encoding = KeywordArg(Name("encoding", prefix=" "), String('"latin1"'))
        results["call"].insert_child(2, Comma())
        results["call"].insert_child(3, encoding)


class FixFile(BaseFix):
    """`file` was another name for `open`."""

    PATTERN = "power< name='file' trailer< '(' any ')' > any* >"

    def transform(self, node: Node, results: Results) -> None:
        results["name"].replace(Name("open", prefix=results["name"].prefix))
