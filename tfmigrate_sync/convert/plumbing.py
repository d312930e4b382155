"""Tells which expressions stand for things that native code has no use for."""

import ast
import re
from collections.abc import Iterable

from tfmigrate_sync.convert.code import Code, method_name, receiver
from tfmigrate_sync.convert.value_parts import is_of, leaves
from tfmigrate_sync.convert.values import Values
from tfmigrate_sync.record.facts import SHARED, Entries, Items, Plain, Tensor, Value

SESSIONS = "BaseSession _MonitoredSession _WrappedSession"
INITIALIZERS = {"global_variables_initializer", "initialize_all_variables"}
LOCAL_INITIALIZERS = {"local_variables_initializer", "initialize_local_variables"}

_CLASSES = (
    *SESSIONS.split(),
    *("Server", "ClusterSpec", "ConfigProto", "GPUOptions", "GraphOptions", "OptimizerOptions", "RunOptions"),
    *("QueueRunner", "Timeline", "ProfilerHook", "Graph", "Scaffold", "DeviceSpec", "StepContext"),
    *("RunMetadata", "SessionCreator", "SessionManager", "GreedyLoadBalancingStrategy"),
)
_FUNCTIONS = {
    *INITIALIZERS,
    *LOCAL_INITIALIZERS,
    *(
        "variables_initializer",
        "initialize_variables",
        "tables_initializer",
        "initialize_all_tables",
        "report_uninitialized_variables",
    ),
    *("group", "no_op", "reset_default_graph", "disable_eager_execution", "disable_v2_behavior"),
    *("train.replica_device_setter", "train.start_queue_runners", "train.StepCounterHook", "train.write_graph"),
    *("train.add_queue_runner", "train.queue_runner.add_queue_runner", "train.queue_runner.start_queue_runners"),
    *(f"keras.backend.{name}" for name in ("set_session", "clear_session", "manual_variable_initialization")),
    *("train.GlobalStepWaiterHook", "enable_resource_variables", "disable_resource_variables"),
}
_TOKENS = {"get_init_tokens_op", "get_clean_up_op", "chief_init_op", "local_step_init_op", "ready_for_local_init_op"}
_OF_OPTIMIZERS = {*_TOKENS, "get_chief_queue_runner", "make_session_run_hook", "minimize", "apply_gradients"}
_COLLECTIONS = {"GraphKeys.QUEUE_RUNNERS", "GraphKeys.TABLE_INITIALIZERS", "GraphKeys.UPDATE_OPS"}
_DEVICE = re.compile(r"/?(job:|device:|[cg]pu:\d).*", re.IGNORECASE)


class Plumbing:
    """That is the cluster's machinery, and operations: native code does a thing where legacy code named it."""

    def __init__(self, code: Code, values: Values) -> None:
        self.code, self.values = code, values
        calls = [node for node in code.nodes if isinstance(node, ast.Call)]
        self.hosts: dict[tuple[str, ...], str] = {}  # a job's addresses -> its name
        for call in calls:
            if code.api(call) in ("train.ClusterSpec", "train.Server", "distribute.Server"):
                self._learn_hosts(values(each) for each in [*call.args, *(each.value for each in call.keywords)])
        # A named queue carries the signal that stops the parameter servers.
        self._classes = (*_CLASSES, SHARED, *["Coordinator"] * (not self._needs_coordinator(calls)))
        self.sources = [node for node in code.nodes if self._is_source(node)]
        made = [value for node in self.sources for value in values(node)]
        made += [item for value in made if isinstance(value, Items) for item in value.values]
        self._made = {value for value in made if isinstance(value, Tensor)}
        self._hooks = {value for value in made if is_of(value, "SessionRunHook", "_ReplicaDeviceChooser")}
        signals = [node for node in code.nodes if (method_name(node) or getattr(node, "attr", "")) in _TOKENS]
        self.tokens = {tensor for node in signals for tensor in values.tensors(node)}
        self._pending: set[ast.AST] = set()

    def _needs_coordinator(self, calls: list[ast.Call]) -> bool:
        """Otherwise it only served the queue runners."""
        has_threads = any(self.code.dotted(call.func) == "threading.Thread" for call in calls)
        stops = [call for call in calls if self.values.is_method(call, "Coordinator", "request_stop")]
        return has_threads or any(map(self.code.is_in_loop, stops))

    def _learn_hosts(self, arguments: Iterable[Iterable[Value]]) -> None:
        clusters = [value for values in arguments for value in values if isinstance(value, Entries)]
        for job, hosts in [pair for cluster in clusters for pair in cluster.pairs]:
            if isinstance(job, Plain) and _addresses(hosts):
                self.hosts[_addresses(hosts)] = str(job.constant)

    def job_of(self, node: ast.AST) -> str | None:
        """The job whose list of hosts this is, in a list or with commas between."""
        jobs = {self.hosts.get(_addresses(value)) for value in self.values(node)}
        return jobs.pop() if len(jobs) == 1 else None

    def _is_source(self, node: ast.AST) -> bool:
        code, values = self.code, self.values
        if isinstance(node, ast.Attribute) and node.attr == "updates":
            return values.is_a(node.value, "Layer")
        if isinstance(node, ast.Attribute):
            is_theirs = node.attr in _OF_OPTIMIZERS and values.is_a(node.value, "Optimizer")
            return is_theirs and not code.call_of(node) and not values.calls.functions(node)
        if not isinstance(node, ast.Call) or values.calls.callees(node):
            return False
        if code.api(node) == "train.FinalOpsHook" and node.args:  # it may only tell the servers to stop
            final = code.resolved(node.args[0])
            return isinstance(final, ast.Call) and bool(method_name(final)) and values.is_a(receiver(final), SHARED)
        if code.api(node) == "get_collection":
            return any(code.api(each) in _COLLECTIONS for each in ast.walk(node))
        if code.api(node) == "add_to_collection":
            return any(code.api(each) == "GraphKeys.TABLE_INITIALIZERS" for each in ast.walk(node))
        return (
            code.api(node) in _FUNCTIONS
            or values.is_method(node, "Optimizer", *_OF_OPTIMIZERS)
            or values.is_method(node, "ExponentialMovingAverage", "apply")
            or values.is_method(node, "Layer", "get_updates_for")
            or values.is_method(node, "Timeline", "generate_chrome_trace_format")
            or values.is_method(node, "Supervisor", "start_queue_runners", "start_standard_services")
            or values.is_method(
                node, "FileWriter", "add_graph", "add_meta_graph", "add_run_metadata", "add_session_log"
            )
        )

    def is_gone(self, value: Value) -> bool:
        match value:
            case Tensor():
                return not value.dtype or value in self._made
            case Plain(constant=str(text)):
                known = {address for hosts in self.hosts for address in hosts}
                return bool(_DEVICE.fullmatch(text)) or set(_addresses(value)) <= known or text.startswith("grpc://")
            case Items(values=items):  # a list of hooks stays, since other arguments may add to it
                return bool(items) and all(map(self.is_gone, items)) and not is_of(items[0], "SessionRunHook")
            case Entries(pairs=pairs):
                return bool(pairs) and all(self.is_gone(item) for _, item in pairs)
        return is_of(value, *self._classes) or value in self._hooks

    def __call__(self, node: ast.AST) -> bool:
        if not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store):
            return False
        asked = getattr(self.code.parents[node], "attr", "")
        if asked == "name" or (asked == "device" and getattr(node, "attr", "") == "op"):  # as in `weight.op.name`
            return False
        values = self.values(node)
        if self._is_source(node) or (values and all(map(self.is_gone, values))):
            return True
        if isinstance(node, ast.Starred):
            return self(node.value)
        if isinstance(node, ast.Attribute) and not self.code.call_of(node):
            return self(node.value) and not self.values.tensors(node)
        if isinstance(node, ast.Name) and node not in self._pending:
            self._pending.add(node)
            sources = [self.code.assigned(definition) for definition in self.code.definitions(node)]
            is_gone = bool(sources) and all(source and self(source) for source in sources)
            self._pending.remove(node)
            return is_gone
        return False

    def is_data(self, node: ast.AST) -> bool:
        """Hosts and device names do no harm, and go when nothing uses them any more."""
        held = list(leaves(self.values(node)))
        is_made = isinstance(node, ast.expr) and self._is_source(self.code.resolved(node))
        return bool(held) and all(is_of(each, "str") for each in held) and not is_made

    def is_lookup(self, call: ast.Call) -> bool:
        return self.code.api(call) in ("get_collection", "group") or self.code.dotted(call.func) in ("list", "tuple")

    def is_called_on_plumbing(self, node: ast.AST) -> bool:
        return (
            isinstance(node, ast.Call)
            and bool(method_name(node))
            and self(receiver(node))
            and not self.is_data(receiver(node))
        )


def _addresses(value: Value) -> tuple[str, ...]:
    if isinstance(value, Items) and all(isinstance(item, Plain) for item in value.values):
        return tuple(address for item in value.values for address in _addresses(item) or ("",))
    is_text = isinstance(value, Plain) and isinstance(value.constant, str)
    return tuple(str(vars(value)["constant"]).split(",")) if is_text else ()
