import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfmigrate_sync.check import checker
from tfmigrate_sync.check.checker import check
from tfmigrate_sync.check.findings import all_rules
from tfmigrate_sync.cli.main import main
from tfmigrate_sync.source.text import MAX_BYTES

ROOT = Path(__file__).parents[2]
FAULTY = "import tensorflow as tf\nif True:\n    print('\u00e9', tf.mul)\n"


def summary(findings):
    return [(each.location.path.name, each.location.line, each.code) for each in findings]


def test_the_manual_lists_every_finding():
    listed = re.findall(r"^\| (TM\d+) \|", (ROOT / "docs" / "check.md").read_text(), re.MULTILINE)
    assert listed == [rule.CODE for rule in all_rules()]


@pytest.mark.slow
def test_nothing_is_found_in_what_convert_writes():
    outputs = [*ROOT.glob("recipes/*/train_tf2"), *ROOT.glob("tests/*/fixtures/*/after.py")]
    assert len(outputs) > 10
    assert check(outputs) == []


def test_the_hooks_command_reports_as_json_and_imports_no_tensorflow(write_script, tmp_path):
    write_script(FAULTY)
    words = re.search(r"entry: tfmigrate (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text())[1].split()
    start = (
        "import sys; from tfmigrate_sync.cli.main import main; sys.exit(main() + 10 * ('tensorflow' in sys.modules))"
    )
    done = subprocess.run(
        [sys.executable, "-c", start, *words, "--json", "train.py"], cwd=tmp_path, capture_output=True
    )
    (finding,) = json.loads(done.stdout)
    assert done.returncode == 1
    assert finding.pop("message") and "tf.compat.v1.multiply" in finding.pop("fix")
    assert finding == {"file": "train.py", "cell": None, "line": 3, "column": 16, "code": "TM102"}


def test_exit_codes(write_script, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    assert main(["check", str(write_script("print(1)"))]) == 0
    assert main(["check", str(tmp_path / "absent.py")]) == 2
    assert "absent.py: no such file or folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("comment", "left"), [("# noqa", 0), ("# NOQA: E501, tm102", 0), ("# noqa: TM101", 1), ("# no qa", 1)]
)
def test_noqa(comment, left, write_script):
    assert len(check([write_script(f"{FAULTY.rstrip()}  {comment}\n")])) == left


@pytest.mark.parametrize(
    "content",
    [
        FAULTY.replace("\n", "\r\n").encode(),
        FAULTY.encode("utf-8-sig"),
        FAULTY.replace("    ", "\t").rstrip().encode(),
        FAULTY.replace("\n", "  # coding: latin-1\n", 1)
        .replace("import", "# coding: latin-1\nimport", 1)
        .encode("latin-1"),
    ],
)
def test_files_as_users_save_them(content, tmp_path):
    (path := tmp_path / "mon mod\u00e8le.py").write_bytes(content)
    assert summary(check([tmp_path])) == [(path.name, 3 + (b"coding" in content), "TM102")]


def test_a_bad_file_gets_its_cause_and_does_not_stop_the_rest(tmp_path):
    loops = "".join(f"{' ' * depth}for x in y:\n" for depth in range(19)) + " " * 19 + "pass\n"
    bad = {
        "binary.py": (b"\x7fELF\0", "binary"),
        "brackets.py": (b"x = " + b"[" * 5000, "nested"),
        "broken.ipynb": (b'{"cells": [', "not valid JSON"),
        "huge.py": (b"#" * (MAX_BYTES + 1), "larger than 2 MiB"),
        "list.ipynb": (b"[" * 100_000, "not a Jupyter notebook"),
        "loops.py": (loops.encode(), "nested"),
        "sum.py": (b"x = " + b"1 + " * 5000 + b"1", "nested"),
    }
    for name, (content, _) in bad.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "train.py").write_text(FAULTY, encoding="utf-8")
    *refused, found = check([tmp_path])
    assert [(each.location.path.name, each.code) for each in refused] == [(name, "TM001") for name in bad]
    assert all(cause in each.effect for each, (_, cause) in zip(refused, bad.values(), strict=True)), refused
    assert found.code == "TM102"


def test_a_folder_reports_a_shared_module_once_and_skips_environments(write_script, tmp_path):
    for name in "a.py", "b.py":
        write_script("import shared", name)
    for name in "shared.py", "env/lib.py", ".hidden/old.py", "deep/er/other.py":
        write_script(FAULTY, name)
    write_script("", "env/pyvenv.cfg")
    assert summary(check([tmp_path])) == [("other.py", 3, "TM102"), ("shared.py", 3, "TM102")]


def test_a_chain_of_imports_is_read_once(write_script, tmp_path, monkeypatch):
    for number in range(30):
        write_script(f"import m{number - 1:02}", f"m{number:02}.py".replace("-", ""))
    write_script("", "m00.py")
    sizes, stock = [], checker.Subject
    monkeypatch.setattr(checker, "Subject", lambda program: sizes.append(len(program.modules)) or stock(program))
    assert (check([tmp_path]), sizes) == ([], [30])


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.data())
@pytest.mark.slow
def test_a_script_with_lines_missing_is_still_checked(tmp_path_factory, data):
    scripts = sorted(ROOT.glob("tests/repair/fixtures/*/before.py"))
    lines = data.draw(st.sampled_from(scripts)).read_text().splitlines(keepends=True)
    gone = data.draw(st.sets(st.integers(0, len(lines) - 1), max_size=3))
    path = tmp_path_factory.mktemp("cut") / "train.py"
    path.write_text("".join(line for at, line in enumerate(lines) if at not in gone))
    assert all(each.location.path == path and 1 <= each.location.line <= len(lines) for each in check([path]))
