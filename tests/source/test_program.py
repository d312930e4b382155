"""Reading a script and its modules."""

import ast
import re

import libcst
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.source.program import load_program, read_module

# Python 2, and what it becomes.
TRANSLATIONS = [
    ('print "a", b  # kept', 'print("a", b)  # kept'),
    ("print", "print()"),
    ('print("a", b)', 'print("a", b)'),
    ('print ("%d") % b', 'print(("%d") % b)'),
    ("print >>f, a,", "print(a, end=' ', file=f)"),
    ("print \\\n    a", "print(a)\n"),
    ('print "a", \\\n    b', 'print("a", \\\n    b)'),
    ("a = 0777 + 10L <> `b`", "a = 0o777 + 10 != repr(b)"),
    ('a = "C:\\users", ur"\\d"', 'a = "C:\\\\users", r"\\d"'),
    ('raise E, "text"', 'raise E("text")'),
    ("try:\n    a\nexcept E, e:\n    b", "try:\n    a\nexcept E as e:\n    b"),
    ("f(FLAGS.async, async=1)", 'f(getattr(FLAGS, "async"), async_=1)'),
    ("for i in xrange(3): a = range(i)", "for i in range(3): a = list(range(i))"),
    ("a = zip(b, c), d.keys()[0], d.has_key(1)", "a = list(zip(b, c)), list(d.keys())[0], 1 in d"),
    ("for k, v in d.iteritems(): raw_input(unicode(k))", "for k, v in d.items(): input(str(k))"),
    ("long = 1; input = f; input(long)", "long = 1; input = f; input(long)"),
    ("import cPickle\na = cPickle.load(f)", 'import pickle\na = pickle.load(f, encoding="latin1")'),
    ("import os\nreduce(f, a)", "import os; from functools import reduce\nreduce(f, a)"),
    (
        "import sys\nreload(sys)\nsys.setdefaultencoding('utf8')",
        "import sys; import importlib\nimportlib.reload(sys)\npass",
    ),
    ("from urllib import quote, urlretrieve", "from urllib.parse import quote; from urllib.request import urlretrieve"),
    ("class A:\n    __metaclass__ = M\n    a = 1", "class A(metaclass=M):\n\n    a = 1"),
    ("def f((a, b)):\n    return a", "def f(xxx_todo_changeme):\n    (a, b) = xxx_todo_changeme; return a"),
    ("if a:\n    if b:\n\tc = '''\n\t'''\n        d", "if a:\n    if b:\n        c = '''\n\t'''\n        d"),
]


def read(folder, content):
    (path := folder / "script.py").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_module(path, "__main__")


@pytest.mark.parametrize(("old", "new"), TRANSLATIONS, ids=[old[:20] for old, _ in TRANSLATIONS])
def test_translation_changes_little_and_moves_nothing(tmp_path, old, new):
    module = read(tmp_path, f"#!/usr/bin/python2\n{old}\nend = 1\n")
    assert re.sub(r"changeme\d+", "changeme", module.text) == f"#!/usr/bin/python2\n{new}\nend = 1\n"


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([old for old, _ in TRANSLATIONS]), min_size=1, max_size=8))
def test_every_statement_keeps_its_line(tmp_path_factory, snippets):
    old = "#!/usr/bin/python2\n"
    for snippet in snippets:
        old += f"{snippet}\n"
        old += f"line = {len(old.splitlines()) + 1}\n"
    text = read(tmp_path_factory.mktemp("old"), old).text
    marks = [node for node in ast.parse(text).body if ast.unparse(node).startswith("line =")]
    assert [node.lineno for node in marks] == [node.value.value for node in marks]
    assert len(marks) == len(snippets)
    assert libcst.parse_module(text).code == text


@pytest.mark.parametrize(
    ("text", "python2", "classic_division"),
    [
        ("a = 1 / 2", False, False),
        ("print 1 / 2", True, True),
        ("print(FLAGS.async, end='')", False, False),
        ("from __future__ import division\nprint 1 / 2", True, False),
        ("from __future__ import print_function\nprint(xrange(1), end='')", True, True),
        ("#!/usr/bin/env python2.7\n", True, True),
        ("import Queue", True, True),
        ("d.iteritems()", True, True),
        ("n = a / b\nrange(n)", True, True),
        ("if a:\n\tb\n        c", True, True),
        ("n = a / b\nn = int(n)\nrange(n)", False, False),
        ("from six.moves import xrange\nxrange(1)", False, False),
        ("import six\nsix.iteritems(d)", False, False),
        ("try:\n    import cPickle\nexcept ImportError:\n    pass", False, False),
        ("if sys.version_info < (3,):\n    input = raw_input", False, False),
        ("f'{a}'\ndef unused(): xrange(1)", False, False),
        ("if a:\n\tb\nif c:\n    d", False, False),
    ],
)
def test_evidence_of_python_2(tmp_path, text, python2, classic_division):
    module = read(tmp_path, text)
    assert (module.python2, module.classic_division) == (python2, classic_division)


@pytest.mark.parametrize(("script", "python2"), [("import old, mute", True), ("import old, mute\nf'{1}'", False)])
def test_modules_that_show_nothing_follow_the_others(write_script, script, python2):
    write_script("xrange(1)", "old.py")
    write_script("a = 1 / 2", "mute.py")
    modules = load_program(write_script(script)).modules
    assert {module.name: module.python2 for module in modules} == {"__main__": python2, "old": True, "mute": python2}


def test_local_imports_are_followed(write_script, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "named"))
    write_script("from . import b\nfrom .c import d\nimport implicit", "job/pkg/__init__.py")
    for name in "pkg/b", "pkg/c", "pkg/implicit", "plain/e", "../lib/f", "../named/g", "unused", "numpy/h":
        write_script("", f"job/{name}.py")
    script = """
        import os, sys, pkg, g, numpy.h
        ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        sys.path.insert(0, os.path.join(ROOT, "lib"))
        def later():
            from plain import e
            import f
        """
    modules = {module.name: module for module in load_program(write_script(script, "job/train.py")).modules}
    assert modules.keys() == {"__main__", "pkg", "pkg.b", "pkg.c", "pkg.implicit", "plain.e", "f", "g"}
    assert "from . import implicit" in modules["pkg"].text


@pytest.mark.parametrize("statement", ["print 'é'", "print('é')"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("# a", "# coding: latin-1").encode("latin-1"),
    ],
    ids=["CRLF", "CR", "BOM", "coding"],
)
def test_the_way_a_file_is_saved_does_not_matter(tmp_path, save, statement):
    assert read(tmp_path, save(f"# a\nif a:\n\t{statement}\n")).text.splitlines()[1:] == ["if a:", "\tprint('é')"]


@pytest.mark.parametrize(
    ("content", "line", "message"),
    [
        ("a = 1\nb = = 2\n", 2, "syntax error"),
        ("print 'fine'\n\nb = = 2\n", 3, "syntax error"),
        ("print 'fine'\nb = f(1,\nc = 2\nd = 3\n", 4, "syntax error"),
        ("a = f(1,\nb = 2\nc = 3\n", 1, "never closed"),
        ("print(a, end='')\nprint(b, end='')\nprint 'new and old'\n", 3, "Missing parentheses"),
        ("a = f'{b}'\nprint 'new and old'\n", 2, "Missing parentheses"),
        ("print 'fine'\nif a:\n    b\n  c\n", 4, "unindent"),
        ("a = 1\nreturn a\n", 2, "outside function"),
        ("a = 1\nb = \u201ctext\u201d\n", 2, "invalid character"),
        (b"a\nb\nc = '\xe9'\n", 3, "not valid utf-8"),
        (b"# \xe9\n", 0, "save it as UTF-8"),
        (b"# coding: nonsense\n", 0, "nonsense"),
        ("a = 1".encode("utf-16"), 0, "binary or UTF-16"),
        (b"#" * 3_000_000, 0, "larger than"),
        ("a = " + "1 + " * 500 + "1", 1, "nested"),
        ("a = " + "-" * 100_000 + "1", 0, "nested"),
        ("a = " + "(" * 5000 + ")" * 5000, 0, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 22 else "",
)
def test_bad_files_are_refused(tmp_path, content, line, message):
    with pytest.raises(Refusal, match=message) as refused:
        read(tmp_path, content)
    assert refused.value.location.line == line


@pytest.mark.parametrize(("name", "message"), [("missing.py", "no such file"), (".", "not a file")])
def test_what_is_no_file_is_refused(tmp_path, name, message):
    with pytest.raises(Refusal, match=message):
        load_program(tmp_path / name)


def test_a_linked_script_imports_from_beside_its_target(write_script, tmp_path):
    helper = write_script("", "real/helper.py")
    (link := tmp_path / "link.py").symlink_to(write_script("import helper", "real/train.py"))
    assert [module.path for module in load_program(link).modules] == [link, helper.resolve()]


def test_python_2_files_for_csv_are_opened_as_text(write_script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = write_script("""
        import csv
        with open("é.csv", "wb") as file:
            csv.writer(file).writerow([1, "a"])
        rows = list(csv.reader(open("é.csv", mode="rb")))
        file = open("é.csv", "rb")
        with file: content = file.read()
        print "done"
    """)
    exec(load_program(script).modules[0].text, names := {})
    assert (names["rows"], names["content"]) == ([["1", "a"]], b"1,a\r\n")


def test_a_tuple_parameter_moves_lines_only_as_far_as_the_next_blank_one(tmp_path):
    text = read(tmp_path, "def f((a, b)):\n    if a: return b\n\nc = f((1, 2))\n").text
    exec(text, names := {})
    assert (names["c"], text.split("\n")[3]) == (2, "c = f((1, 2))")


def test_modules_that_a_script_chooses_by_name_are_followed(write_script):
    for name in "wide", "deep":
        write_script("", f"models/{name}.py")
    script = write_script("import importlib, sys\nimportlib.import_module('models.' + sys.argv[1])")
    assert {module.name for module in load_program(script).modules} == {"__main__", "models.deep", "models.wide"}
