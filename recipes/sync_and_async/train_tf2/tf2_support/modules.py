"""One worker's own copies of the modules that hold its state: the project's, and absl with its flags."""

import builtins
import importlib.util
import os
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

# Through these the workers meet.
_SHARED = {f"{__package__}.{name}" for name in ("coordinator", "rounds", "threads", "watchers")}


_thread = threading.local()


class _Forwarding(ModuleType):
    """The chief's module, showing each other worker that worker's copy. `pickle` finds classes through it."""

    def __getattribute__(self, name: str) -> Any:
        copy = getattr(_thread, "loaded", {}).get(super().__getattribute__("__name__"))
        return getattr(copy, name) if copy else super().__getattribute__(name)


class Copies:
    """Made in the worker's thread. Code that runs in `main` imports from here."""

    def __init__(self, script: Path) -> None:
        self.project = next((each for each in script.parents if (each / "requirements.txt").exists()), script.parent)
        self.loaded: dict[str, ModuleType] = {}
        self.globals = {"__builtins__": vars(builtins) | {"__import__": self.import_}}
        self.main = self.loaded["__main__"] = ModuleType("__main__")
        _thread.loaded = self.loaded

    def import_(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if level:
            name = importlib.util.resolve_name("." * level + name, globals["__package__"])
        package = name.partition(".")[0]
        if package not in self.loaded and not self.is_own(package):
            return builtins.__import__(name, globals, locals, fromlist)
        module = self.load(name)
        if package != "absl" and (chiefs := sys.modules.get(name, module)) is not module:
            chiefs.__class__ = _Forwarding
        for each in fromlist or ():
            if each != "*" and hasattr(module, "__path__") and not hasattr(module, each):
                self.load(f"{name}.{each}")
        return module if fromlist else self.load(package)

    def is_own(self, package: str) -> bool:
        spec = _find(package, None)
        places = spec and (spec.submodule_search_locations or [spec.origin] * spec.has_location)
        below = [os.path.relpath(os.path.realpath(place), self.project).split(os.sep) for place in places or []]
        return package == "absl" or any({"..", "site-packages"}.isdisjoint(parts) for parts in below)

    def load(self, name: str) -> ModuleType:
        if name not in self.loaded:
            above, _, last = name.rpartition(".")
            parent = self.load(above) if above else None
            if name in self.loaded:  # its package imported it
                return self.loaded[name]
            if not (spec := _find(name, parent and parent.__path__)):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            module = importlib.import_module(name) if name in _SHARED else importlib.util.module_from_spec(spec)
            self.loaded[name] = module
            if parent:
                setattr(parent, last, module)
            if name not in _SHARED:
                vars(module).update(self.globals)
                spec.loader.exec_module(module)
            if name == "absl.logging":  # the chief's handler prints for all
                vars(module)["use_absl_handler"] = lambda: None
        return self.loaded[name]


def _find(name: str, path: Any) -> Any:
    return next(filter(None, (finder.find_spec(name, path) for finder in sys.meta_path)), None)
