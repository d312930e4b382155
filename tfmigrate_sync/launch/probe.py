"""How the recorder and the verifier get their own code into every task."""

import ast
from collections.abc import Callable

from tfmigrate_compat.task import Task
from tfmigrate_sync.source.program import Module


class Probe:
    """Pickled into each task of a job. Subclasses override what they need, and import TensorFlow only in there."""

    stock = False  # True leaves out the patches that get a faulty TensorFlow 2 script going

    def start(self, task: Task, end_task: Callable[[], None]) -> None:
        """Called after the runtime is installed and before the script starts.

        `end_task` ends this task as a success, from any thread, without running more of the script.
        """

    def transform(self, tree: ast.Module, module: Module) -> ast.Module:
        """Gets `ast.parse(module.text)` for each of the user's modules, before any other rewriting."""
        return tree

    def result(self) -> object:
        """Called when the script has ended, well or not. The value is pickled back to the launcher."""
        return None
