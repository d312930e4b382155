"""The program's source as a whole: where each node is, what each name refers to."""

import ast
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cached_property
from pathlib import Path

from tfmigrate_compat.api.names import KERAS_FLATTENED, MODULES, RENAMED
from tfmigrate_sync.convert.def_use import DefUse
from tfmigrate_sync.convert.document import Document, Statement
from tfmigrate_sync.errors import Location
from tfmigrate_sync.record.facts import Span
from tfmigrate_sync.record.instrument import span_of
from tfmigrate_sync.source.program import Module, Program

Scope = ast.Module | ast.FunctionDef

_OTHER_PACKAGES = {
    "tensorflow.compat.v1": "tensorflow",
    "tf_slim": "tensorflow.contrib.slim",
    "keras": "tensorflow.keras",
}
_FILE_IO = {
    "FileIO": "GFile",
    "file_exists": "Exists",
    "recursive_create_dir": "MakeDirs",
    "get_matching_files": "Glob",
}
_FILE_IO |= {"delete_recursively": "DeleteRecursively", "list_directory": "ListDirectory", "copy": "Copy"}
_OF_TRAINING = """adam basic_session_run_hooks coordinator device_setter gradient_descent learning_rate_decay momentum
    monitored_session rmsprop saver server_lib session_run_hook supervisor training training_util"""
_PUBLIC_HOMES = {f"python.training.{name}": "train" for name in _OF_TRAINING.split()}
_PUBLIC_HOMES |= {f"python.lib.io.file_io.{old}": f"gfile.{new}" for old, new in _FILE_IO.items()}
_PUBLIC_HOMES |= {
    f"python.layers.{name}": "layers" for name in ("base", "convolutional", "core", "normalization", "pooling")
}
_PUBLIC_HOMES |= {
    f"keras.{home}.{name}": f"keras.{home}" for home, names in KERAS_FLATTENED.items() for name in names.split()
}


class Code:
    def __init__(self, program: Program) -> None:
        self.documents = {module: Document(module.text) for module in program.modules}
        self.nodes = [node for document in self.documents.values() for node in _in_source_order(document.tree)]
        self.parents = {k: v for document in self.documents.values() for k, v in document.parents.items()}
        self._modules = {node: module for module, d in self.documents.items() for node in ast.walk(d.tree)}
        self._at = {self.span(node): node for node in self.nodes if isinstance(node, ast.expr | ast.stmt)}
        self._statement_spans = sorted(self.span(node) for node in self.nodes if isinstance(node, ast.stmt))
        self._mentions: dict[object, list[ast.AST]] = defaultdict(list)
        for node in self.nodes:
            declared = node.names if isinstance(node, ast.Global | ast.Nonlocal) else []
            for name in {*declared, *(getattr(node, field, None) for field in ("id", "arg", "name", "asname"))} - {
                None
            }:
                self._mentions[name].append(node)
        self.attributes = {node.attr for node in self.nodes if isinstance(node, ast.Attribute)}
        self._aliases: dict[ast.AST, str | None] = {}
        self._apis: dict[ast.AST, str] = {}
        self._definitions: dict[ast.AST, list[ast.AST]] = defaultdict(list)
        self._uses: dict[ast.AST, list[ast.Name]] = defaultdict(list)
        for document in self.documents.values():
            for node, chain in DefUse(document.tree).chains.items():
                is_binding = not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store)
                for use in chain.users() if is_binding else ():
                    if isinstance(use.node, ast.Name):
                        self._definitions[use.node].append(node)
                        self._uses[node].append(use.node)

    def module(self, node: ast.AST) -> Module:
        return self._modules[node]

    def document(self, node: ast.AST) -> Document:
        return self.documents[self._modules[node]]

    def statement(self, node: ast.AST) -> Statement:
        return self.document(node).statement_of(node)

    def span(self, node: ast.expr | ast.stmt) -> Span:
        return span_of(node, str(self._modules[node].path))

    def at(self, span: Span) -> ast.AST | None:
        """The node at a span, or else the last statement that starts before it."""
        if span in self._at:
            return self._at[span]
        before = bisect_right(self._statement_spans, span[:3], key=lambda each: each[:3])
        return self._at[self._statement_spans[before - 1]] if before else None

    def location(self, node: ast.AST) -> Location:
        document = self.document(node)
        if not hasattr(node, "lineno"):
            return Location(Path(self.module(node).path))
        start = document.bounds(node)[0]
        return Location(self.module(node).path, node.lineno, start - document.source.rfind("\n", 0, start))

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def is_inside(self, node: ast.AST, outer: ast.AST) -> bool:
        return node is outer or outer in self.ancestors(node)

    def scope(self, node: ast.AST) -> Scope:
        """The function or module whose frame runs this node. Lambdas and comprehensions count as part of theirs."""
        scopes = (each for each in self.ancestors(node) if isinstance(each, ast.Module | ast.FunctionDef))
        return next(scopes, self.document(node).tree)

    def is_in_loop(self, node: ast.AST) -> bool:
        """What a `for` goes through is evaluated once, and so is not in that loop."""
        chain = [node, *self.ancestors(node)]
        loops = [each for each in chain[1:] if isinstance(each, ast.For | ast.While)]
        return any(getattr(loop, "iter", None) not in chain for loop in loops)

    def call_of(self, function: ast.AST) -> ast.Call | None:
        parent = self.parents.get(function)
        return parent if isinstance(parent, ast.Call) and parent.func is function else None

    def mentions(self, name: str) -> list[ast.AST]:
        """Every name, parameter, keyword, definition and declaration that is spelled so."""
        return self._mentions.get(name, [])

    def definitions(self, name: ast.AST) -> list[ast.AST]:
        """The bindings that may reach a name: targets, parameters, imports, functions and classes."""
        return self._definitions.get(name, [])

    def forget_assignments(self, kept: Container[ast.AST]) -> None:
        """Those that have been removed reach nothing any more."""
        for found in self._definitions.values():
            if not all(isinstance(each, ast.Name) and each not in kept for each in found):
                found[:] = [each for each in found if not isinstance(each, ast.Name) or each in kept]

    def uses(self, definition: ast.AST) -> list[ast.Name]:
        return self._uses.get(definition, [])

    def assigned(self, target: ast.AST) -> ast.expr | None:
        """The expression whose value a target gets, where the source spells it out."""
        match parent := self.parents.get(target):
            case ast.Assign() | ast.AnnAssign() if target is not parent.value:
                return parent.value
            case ast.withitem() if target is parent.optional_vars:
                return parent.context_expr
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                source = self.assigned(parent)
                if isinstance(source, ast.Tuple | ast.List) and len(source.elts) == len(targets):
                    return source.elts[list(targets).index(target)]  # type: ignore[arg-type]
        return None

    def resolved(self, node: ast.expr) -> ast.expr:
        """Looks through names that have a single assignment."""
        seen = set()
        while node not in seen and len(definitions := self.definitions(node)) == 1:
            seen.add(node)
            node = self.assigned(definitions[0]) or node
        return node

    def dotted(self, node: ast.AST, is_prefix: bool = False) -> str | None:
        """The full name of something imported or built in, such as "numpy.random.seed"."""
        if isinstance(node, ast.Attribute):
            base = self.dotted(node.value, is_prefix=True)
            return base and f"{base}.{node.attr}"
        if not isinstance(node, ast.Name) or not isinstance(node.ctx, ast.Load):
            return None
        found = {self._imported(definition, node, is_prefix) for definition in self.definitions(node)}
        return node.id if not found else found.pop() if len(found) == 1 else None

    def _imported(self, definition: ast.AST, use: ast.Name, is_prefix: bool) -> str | None:
        match definition, self.parents.get(definition):
            case ast.alias(name="*"), ast.ImportFrom(module=source):
                homes = [d.tree for module, d in self.documents.items() if module.name == source]
                aliases = [each for tree in homes for each in ast.walk(tree) if isinstance(each, ast.alias)]
                found = [each for each in aliases if (each.asname or each.name) == use.id]
                return self._imported(found[0], use, is_prefix) if found else None if homes else use.id
            case ast.alias(name=name), ast.ImportFrom(module=source):
                return f"{source}.{name}"
            case ast.alias(name=name, asname=asname), _:
                return name if asname else name.partition(".")[0]
        # `slim = tf.contrib.slim` is as good as an import; `dtype = tf.float32` is the author's own name.
        value = self.assigned(definition)
        if isinstance(value, ast.Attribute) and (is_prefix or self.call_of(use)) and value.attr != "FLAGS":
            return self._aliased(value)
        return None

    def _aliased(self, value: ast.Attribute) -> str | None:
        if value not in self._aliases:
            self._aliases[value] = None  # what `node = node.next` finds
            self._aliases[value] = self.dotted(value, is_prefix=True)
        return self._aliases[value]

    def spelled(self, node: ast.AST) -> str | None:
        """The name below `tf.` that a node refers to, as the script's own release called it."""
        return below_tensorflow(self.dotted(node))

    def api(self, node: ast.AST) -> str:
        """The same as tf.compat.v1 calls it; of a call, its function's. Empty for anything else."""
        if node not in self._apis:
            name = self.spelled(node.func if isinstance(node, ast.Call) else node)
            name = None if name and name.partition(".")[0] in self._stored_on_tensorflow else name
            self._apis[node] = _rewritten(name, RENAMED) if name else ""
        return self._apis[node]

    @cached_property
    def _stored_on_tensorflow(self) -> set[str]:
        """Some scripts keep their globals as attributes of `tf`."""
        stores = [node for node in self.nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
        return {node.attr for node in stores if self.dotted(node.value) == "tensorflow"}

    def api_names(self) -> set[str]:
        return self._api_names

    @cached_property
    def _api_names(self) -> set[str]:
        return {self.api(node) for node in self.nodes if isinstance(node, ast.Name | ast.Attribute)} - {""}


def below_tensorflow(dotted: str | None) -> str | None:
    if not dotted or dotted.partition(".")[0] not in ("tensorflow", "tf_slim", "keras"):
        return None
    dotted = _rewritten(dotted, _OTHER_PACKAGES)
    dotted = _rewritten(dotted, {path: f"tensorflow.{name}".rstrip(".") for path, name in MODULES.items()})
    return _rewritten(dotted.partition(".")[2], _PUBLIC_HOMES)


def _rewritten(name: str, prefixes: dict[str, str]) -> str:
    prefix = name
    while prefix and prefix not in prefixes:
        prefix = prefix.rpartition(".")[0]
    return prefixes[prefix] + name.removeprefix(prefix) if prefix else name


def _in_source_order(node: ast.AST) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        node = pending.pop()
        if not isinstance(node, ast.expr_context | ast.operator | ast.boolop | ast.cmpop | ast.unaryop):
            yield node
            pending += reversed(list(ast.iter_child_nodes(node)))


def method_name(node: ast.AST) -> str:
    return node.func.attr if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else ""


def receiver(call: ast.Call) -> ast.expr:
    assert isinstance(call.func, ast.Attribute)
    return call.func.value


def constant_index(node: ast.expr) -> object:
    """The key or the slice that a subscript spells out, or None."""
    if not isinstance(node, ast.Slice):
        return None if literal(node) is ... else literal(node)
    bounds = [literal(bound) if bound else None for bound in (node.lower, node.upper)]
    return None if ... in bounds or node.step else slice(*bounds)


def literal(node: ast.AST | None) -> object:
    """The value of a constant expression, or `...` for any other."""
    try:
        return ast.literal_eval(node) if isinstance(node, ast.expr) else ...
    except (ValueError, TypeError, SyntaxError):
        return ...
