import argparse
import ast
import asyncio.tasks
import builtins
import difflib
import inspect
import textwrap

import pytest

from tfmigrate_sync.verify.probes.source import HANDLE, Source, WindowClosed


@pytest.fixture
def source():
    yield Source()
    delattr(builtins, HANDLE)


def compiled(source, text):
    return compile(source.instrument(ast.parse(text), "user.py"), "user.py", "exec")


@pytest.mark.parametrize("module", [argparse, asyncio.tasks, difflib])
def test_real_modules_still_compile_and_keep_their_docstrings(source, module):
    assert compiled(source, inspect.getsource(module)).co_consts[0] == module.__doc__


def test_only_the_loops_around_the_step_are_left(source):
    script = """
        def epoch(number):
            for batch in range(3):
                try:
                    step(number, batch)
                except Exception:
                    seen.append("swallowed")
            for part in range(2):
                seen.append("evaluated")
        number = 0
        while True:
            epoch(number)
            number += 1
        for part in range(2):
            seen.append("final")
    """
    seen = []

    def step(*position):
        if position == (1, 1) and source.leave_loops(None):
            raise WindowClosed
        seen.append(position)

    exec(compiled(source, textwrap.dedent(script)), {"step": step, "seen": seen})
    assert seen == [(0, 0), (0, 1), (0, 2), *["evaluated"] * 2, (1, 0), *["evaluated"] * 2, *["final"] * 2]
    assert {line for _, line in source.ran} == set(range(2, 16)) - {6, 7}
