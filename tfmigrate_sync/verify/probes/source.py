"""Instruments the user's modules: notes the statements that run, and lets the training loops be left early."""

import ast
import builtins
import sys
from collections.abc import Callable, Iterator
from types import FrameType

HANDLE = "__tfmigrate_verify__"
MAX_NESTED_LOOPS = 6  # each gains a `try`, and Python compiles at most 20 nested blocks


class WindowClosed(BaseException):
    """Raised in place of the first update that is not compared. `except Exception` lets it pass."""


class Source:
    """What instrumented code reaches through the builtin name HANDLE."""

    WindowClosed = WindowClosed

    def __init__(self) -> None:
        self.ran: set[tuple[str, int]] = set()
        self._loops: dict[str, list[tuple[int, int]]] = {}
        self._left_at: dict[FrameType, int] = {}
        setattr(builtins, HANDLE, self)

    def instrument(self, tree: ast.Module, filename: str) -> ast.Module:
        loops: list[tuple[int, int]] = []
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "fit":
                loops.append((node.lineno, node.end_lineno or node.lineno))
                wrapper = ast.Attribute(ast.Name(HANDLE, ast.Load()), "leavable", ast.Load())
                node.func = ast.copy_location(ast.Call(wrapper, [node.func], []), node.func)
        _Instrumenter(filename, loops).generic_visit(tree)
        self._loops[filename] = loops
        return ast.fix_missing_locations(tree)

    def is_users(self, frame: FrameType) -> bool:
        return frame.f_code.co_filename in self._loops

    def users_frames(self, thread: int | None = None) -> Iterator[FrameType]:
        frame = sys._current_frames().get(thread) if thread else sys._getframe()
        while frame:
            if self.is_users(frame):
                yield frame
            frame = frame.f_back

    def leave_loops(self, thread: int | None) -> bool:
        """Makes each loop that the thread is running end at its next turn. Returns whether there is one."""
        # Code that the script compiled for itself has no marks.
        left = {frame: frame.f_lineno for frame in self.users_frames(thread) if HANDLE in frame.f_code.co_names}
        self._left_at.update(left)
        return any(
            first <= line <= last
            for frame, line in left.items()
            for first, last in self._loops[frame.f_code.co_filename]
        )

    @staticmethod
    def leavable(fit: Callable[..., object]) -> Callable[..., object]:
        """Keras has the loop of `fit`. Left early, it gives the history so far."""

        def call(*arguments: object, **keywords: object) -> object:
            try:
                return fit(*arguments, **keywords)
            except WindowClosed:
                return getattr(getattr(fit, "__self__", None), "history", None)

        return call

    def is_left(self, first: int, last: int) -> bool:
        return first <= self._left_at.get(sys._getframe(1), 0) <= last


def is_executable(statement: ast.stmt) -> bool:
    """Docstrings and future imports must stay first, and declarations do nothing."""
    match statement:
        case ast.Expr(ast.Constant()) | ast.ImportFrom("__future__") | ast.Global() | ast.Nonlocal():
            return False
    return True


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, filename: str, loops: list[tuple[int, int]]) -> None:
        self._filename, self._loops, self._depth = filename, loops, 0

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        if isinstance(node, ast.expr):
            return node
        if not isinstance(node, ast.stmt) or not is_executable(node):
            return self.generic_visit(node)
        mark = _statement(f"{HANDLE}.ran.add(({self._filename!r}, {node.lineno}))", node)
        if isinstance(node, ast.For | ast.While) and self._depth < MAX_NESTED_LOOPS:
            return [mark, self._leavable(node)]
        self.generic_visit(node)
        return [mark, node]

    def _leavable(self, loop: ast.For | ast.While) -> ast.stmt:
        span = loop.lineno, loop.end_lineno or loop.lineno
        self._loops.append(span)
        self._depth += 1
        self.generic_visit(loop)
        self._depth -= 1
        loop.body.insert(0, _statement(f"if {HANDLE}.is_left{span}: break", loop))
        guard = _statement(f"try: pass\nexcept {HANDLE}.WindowClosed: pass", loop)
        assert isinstance(guard, ast.Try)
        guard.body = [loop]
        return guard


def _statement(text: str, place: ast.stmt) -> ast.stmt:
    statement = ast.parse(text).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement
