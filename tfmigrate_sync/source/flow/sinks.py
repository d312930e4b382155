"""The calls of TensorFlow that reveal a cluster, and a task's place in it."""

import operator
from dataclasses import dataclass
from functools import partial

from tfmigrate_sync.source.flow.access import attribute, invoke
from tfmigrate_sync.source.flow.objects import Record
from tfmigrate_sync.source.flow.operations import binary, item
from tfmigrate_sync.source.flow.standard import Model, end_process, namespace
from tfmigrate_sync.source.flow.state import State
from tfmigrate_sync.source.flow.values import UNKNOWN, Call, Native, Opaque, Thing, Value, sources_in, unknown
from tfmigrate_sync.source.vocabulary import STRATEGIES


@dataclass(frozen=True)
class ClusterSpec(Thing):
    jobs: Value  # a dict of lists of addresses

    def attribute(self, state: State, name: str) -> Value:
        if name == "jobs":
            return invoke(state.library("list"), Call(state, [self.jobs]))
        return super().attribute(state, name)

    def method_as_dict(self, call: Call) -> Value:
        return self.jobs

    def method_as_cluster_def(self, call: Call) -> Value:
        return Value(self)

    def method_job_tasks(self, call: Call) -> Value:
        return item(call.state, self.jobs, call.argument(0, "job_name"))

    def method_num_tasks(self, call: Call) -> Value:
        return invoke(call.state.library("len"), Call(call.state, [self.method_job_tasks(call)]))

    def method_task_address(self, call: Call) -> Value:
        return item(call.state, self.method_job_tasks(call), call.argument(1, "task_index"))


def _jobs(cluster: Value) -> Value:
    """The dict behind a ClusterSpec, as it is now."""
    if isinstance(cluster.data, Opaque):
        return unknown(cluster, *map(_jobs, cluster.data.options))
    jobs = cluster.data.jobs.depending_on(cluster.sources) if isinstance(cluster.data, ClusterSpec) else cluster
    return Value(dict(jobs.data), jobs.sources) if isinstance(jobs.data, dict) else jobs


def _cluster_spec(call: Call) -> Value:
    jobs = _jobs(call.argument(0, "cluster"))
    call.state.see("spec", cluster=jobs)
    return Value(ClusterSpec(jobs))


def _server(call: Call) -> Value:
    if isinstance(definition := call.argument(0).data, Record):  # a ServerDef
        call = Call(call.state, [], definition.attributes)
    jobs = _jobs(call.argument(0, "server_or_cluster_def", "cluster"))
    job, index = call.argument(1, "job_name"), call.argument(2, "task_index")
    if job.data is None and isinstance(jobs.data, dict) and len(jobs.data) == 1:
        job = Value(next(iter(jobs.data)), job.sources)
    call.state.see("server", cluster=jobs, job=job, index=Value(0, index.sources) if index.data is None else index)
    task = Record({"job_name": job, "task_index": index})
    return Value(Record({"join": Value(Native(_join)), "server_def": Value(task)}))


def _join(call: Call) -> Value:
    call.state.see("join")
    return end_process(call)


def _device_setter(call: Call) -> Value:
    cluster, worker = call.argument(4, "cluster"), call.argument(2, "worker_device")
    if cluster.data is None:  # then only the number of parameter servers is told
        hosts = binary(call.state, operator.mul, Value([UNKNOWN]), call.argument(0, "ps_tasks", default=0))
        cluster = Value({"ps": hosts, "worker": UNKNOWN})
    call.state.see("setter", cluster=_jobs(cluster), worker_device=worker)
    return unknown()


def _session(master: int | None, is_chief: int | None, call: Call) -> Value:
    """`master` and `is_chief` are the positions of those arguments."""
    target = call.argument(master, "master", "target")
    call.state.see("session", master=target, is_chief=call.argument(is_chief, "is_chief"))
    return unknown()


def _sync_optimizer(call: Call) -> Value:
    call.state.see("replicas", count=call.argument(2 if len(call.args) == 3 else None, "total_num_replicas"))
    return unknown()


def _shard(call: Call) -> Value:
    call.state.see("replicas", count=call.argument(0, "num_shards"), index=call.argument(1, "index"))
    return unknown()


def _resolver(jobs: Value, job: Value, index: Value) -> Value:
    spec = Native(lambda _: Value(ClusterSpec(jobs)))
    return Value(Record({"task_type": job, "task_id": index, "cluster_spec": Value(spec)}))


def _config_resolver(call: Call) -> Value:
    state = call.state
    text = invoke(state.library("os.getenv"), Call(state, [Value("TF_CONFIG"), Value("{}")]))
    config = invoke(state.library("json.loads"), Call(state, [text]))

    def get(owner: Value, key: str, default: object) -> Value:
        return invoke(attribute(state, owner, "get"), Call(state, [Value(key), Value(default)]))

    task = get(config, "task", {})
    return _resolver(get(config, "cluster", {}), get(task, "type", None), get(task, "index", None))


def _simple_resolver(call: Call) -> Value:
    jobs = _jobs(call.argument(0, "cluster_spec"))
    job, index = call.argument(2, "task_type"), call.argument(3, "task_id")
    if job.data is not None or sources_in(job):
        call.state.see("config", cluster=jobs, job=job, index=index)
    return _resolver(jobs, job, index)


@dataclass(frozen=True, eq=False)
class Strategy(Thing):
    resolver: Value

    def attribute(self, state: State, name: str) -> Value:
        if name != "cluster_resolver":
            return UNKNOWN
        return _config_resolver(Call(state, [])) if self.resolver.data is None else self.resolver


def _strategy(kind: str, call: Call) -> Value:
    call.state.see("strategy", kind=Value(kind))
    first = call.argument(0)  # in the experimental class, that is the way of communicating
    return Value(Strategy(first if isinstance(first.data, Record) else call.argument(None, "cluster_resolver")))


# By their last name, since TensorFlow exports each under many paths.
FUNCTIONS: dict[str, Model] = {
    **{name: partial(_strategy, kind) for name, kind in STRATEGIES.items()},
    **dict.fromkeys(["SyncReplicasOptimizer", "SyncReplicasOptimizerV2"], _sync_optimizer),
    **dict.fromkeys(["InteractiveSession", "Session"], partial(_session, 0, None)),
    **dict.fromkeys(["ChiefSessionCreator", "WorkerSessionCreator"], partial(_session, 1, None)),
    "ClusterSpec": _cluster_spec,
    "MonitoredTrainingSession": partial(_session, 0, 1),
    "Server": _server,
    "ServerDef": namespace,
    "SimpleClusterResolver": _simple_resolver,
    "Supervisor": partial(_session, None, 3),
    "TFConfigClusterResolver": _config_resolver,
    "replica_device_setter": _device_setter,
    "train": partial(_session, None, None),  # slim's
}

# Methods of objects that are otherwise opaque.
METHODS: dict[str, Model] = {
    **dict.fromkeys(["managed_session", "prepare_or_wait_for_session", "wait_for_session"], partial(_session, 0, None)),
    "shard": _shard,
}
