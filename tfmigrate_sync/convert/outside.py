"""Tells which expressions must not be evaluated again each time that the model is traced."""

import ast

from tfmigrate_sync.convert.code import method_name, receiver
from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.value_parts import is_of, leaves
from tfmigrate_sync.record.facts import FED, Instance, Tensor, Variable

_RESOURCES: tuple[str, ...] = (
    "DatasetV2",
    "Iterator",
    "Saver",
    "FileWriter",
    "Supervisor",
    "Datasets",
    "LookupInterface",
)
_RESOURCES += ("Coordinator", "Thread")
_STATEFUL = ("RandomState", "Generator", "Random", "_IOBase", "IOBase", "Logger", "generator", "DataSet")
_PREFIXES = (
    *("numpy.random.", "numpy.load", "numpy.save", "numpy.fromfile", "numpy.genfromtxt", "random.", "pickle."),
    *("logging.", "shutil.", "time.", "subprocess.", "pandas.read", "json.load", "json.dump", "sys.std"),
    *("os.make", "os.mkdir", "os.remove", "os.rename", "os.system", "tempfile."),
)
_BUILTINS = ("print", "input", "open", "next")
_APIS = ("set_random_seed", "random.set_random_seed", "gfile.", "logging.", "train.init_from_checkpoint")


def runs_once(conversion: Conversion, node: ast.AST) -> bool:
    """It makes an initial value or a resource, or it acts on the world: it prints, reads or draws numbers."""
    if not isinstance(node, ast.Call | ast.BinOp | ast.Subscript) or conversion.plumbing(node):
        return False
    held = list(leaves(conversion.values(node)))
    if held and all(isinstance(each, Tensor) and each.feeds_initializer and not each.is_live for each in held):
        return not isinstance(node, ast.Subscript) or not conversion.values.is_variable(node)
    if not isinstance(node, ast.Call):
        return False
    if conversion.values.is_a(node, FED):
        return False
    is_own_queue = conversion.code.api(node).endswith("Queue")
    if is_own_queue or any(is_of(each, *_RESOURCES) for each in conversion.values(node)):
        return True
    if conversion.values.calls.callees(node):
        inside = conversion.reachable(node)
        is_plain = not any(_holds_graph(conversion, each) for each in inside)
        return is_plain and any(_acts(conversion, each) for each in inside)
    return _acts(conversion, node)


def _holds_graph(conversion: Conversion, node: ast.AST) -> bool:
    held = list(leaves(conversion.values(node))) if isinstance(node, ast.Call | ast.BinOp) else []
    held += [value for each in held if isinstance(each, Instance) for _, value in each.attributes]
    return any(isinstance(each, Tensor | Variable) or is_of(each, FED) for each in held)


def _acts(conversion: Conversion, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    name = conversion.code.dotted(node.func) or ""
    is_method = bool(method_name(node)) and conversion.values.is_a(receiver(node), *_STATEFUL)
    is_method |= conversion.values.is_method(node, "Layer", "summary")
    return is_method or name in _BUILTINS or name.startswith(_PREFIXES) or conversion.code.api(node).startswith(_APIS)
