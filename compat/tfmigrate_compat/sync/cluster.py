"""Puts the addresses really in use in place of the script's, and runs this task's one server."""

import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import tensorflow as tf
import tensorflow.compat.v1 as tf1

from tfmigrate_compat.sync import hub, queues, sockets
from tfmigrate_compat.sync.messages import Link, Mailbox
from tfmigrate_compat.sync.patching import patch
from tfmigrate_compat.task import Place, Task

_SCHEME = "grpc://"
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def device_of(place: Place) -> str:
    return f"/job:{place[0]}/replica:0/task:{place[1]}"


class Cluster:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.here: Place = (task.job, task.index)
        self._addresses = {(job, i): address for job, held in task.cluster.items() for i, address in enumerate(held)}
        self.is_ps = task.job == task.ps_job
        self._workers = sorted(
            (place for place in self._addresses if place[0] not in (task.ps_job, "evaluator")),
            key=lambda place: (place[0] not in ("chief", "master"), place),
        )
        self._places = self._workers + sorted(self._addresses.keys() - set(self._workers))
        self._hub = (task.ps_job, 0) if task.cluster.get(task.ps_job) else self._places[0]
        self._aliases: dict[str, Place] = {}  # the script's own addresses
        self._listening = {self.here}
        self._lock = threading.Lock()
        self._start_server = tf1.train.Server.__init__
        self.server: Any = None

    @property
    def _is_on_one_machine(self) -> bool:
        return sockets.connects(self._addresses.values())

    @property
    def nearby_hub(self) -> str | None:
        return device_of(self._hub) if self._is_on_one_machine else None

    def serve(self, config: tf1.ConfigProto | None = None) -> Any:
        """This task's server. It starts as late as it can, because the script may have settings for it."""
        if self.server is None:
            # A task can be ended from any thread, which stops the main one for good. That must hold no lock then.
            errors: list[BaseException] = []
            starter = threading.Thread(target=self._start, args=[config, errors], name="tfmigrate starter", daemon=True)
            starter.start()
            starter.join()
            if errors:
                raise errors[0]
        return self.server

    def _start(self, config: tf1.ConfigProto | None, errors: list[BaseException]) -> None:
        try:
            with self._lock:
                if self.server is None:
                    server = object.__new__(tf1.train.Server)
                    spec = {job: list(addresses) for job, addresses in self.task.cluster.items() if addresses}
                    self._start_server(server, spec, *self.here, config=self.adapt(config))
                    if self.here == self._hub:
                        self._start_hub(server.target)
                    self.server = server
        except BaseException as error:
            errors.append(error)

    def adapt(self, config: tf1.ConfigProto | None) -> tf1.ConfigProto:
        """The script's settings, less its assumptions about the machine."""
        result = tf1.ConfigProto()
        if config is not None:
            result.CopyFrom(config)
        result.allow_soft_placement = True
        result.gpu_options.allow_growth = True
        result.gpu_options.ClearField("per_process_gpu_memory_fraction")
        result.gpu_options.ClearField("visible_device_list")
        if self._is_on_one_machine:  # a thread that spins keeps a core from the task it waits for
            result.experimental.disable_thread_spinning = True
        return result

    def _start_hub(self, target: bytes) -> None:
        device, tasks = device_of(self.here), len(self._places)
        mailbox: Mailbox
        if self._is_on_one_machine:
            mailbox = sockets.HubSocket(self._addresses[self.here], tasks)
        else:
            mailbox = queues.HubQueues(target, device, tasks)
        args = (mailbox, target, device, len(self._workers), tasks, self.task.max_steps)
        threading.Thread(target=hub.serve, args=args, name="tfmigrate hub", daemon=True).start()

    def connect_to_hub(self) -> Link:
        self.serve()
        rank = self._places.index(self.here)
        if self._is_on_one_machine:
            return sockets.WorkerSocket(self._addresses[self._hub], rank)
        self._await(self._hub)
        return queues.WorkerQueues(self.target_of(self._hub), device_of(self._hub), rank)

    def await_servers(self, master: Place, device_filters: Iterable[str]) -> None:
        """Waits for the servers that a session will call. Left to itself, gRPC would retry only once a second."""
        filters = [tf.DeviceSpec.from_string(text) for text in device_filters]
        for place in self._places:
            if place == master or not filters or any(_matches(spec, place) for spec in filters):
                self._await(place)

    def _await(self, place: Place) -> None:
        while place not in self._listening:
            if _answers(self._addresses[place]):
                self._listening.add(place)
            else:
                time.sleep(0.02)

    def target_of(self, place: Place) -> bytes:
        """Only under its own name is a server called without the network."""
        return self.serve().target if place == self.here else f"{_SCHEME}{self._addresses[place]}".encode()

    def place_of(self, target: str) -> Place | None:
        """The task that a session's target means: this one if the address is unknown, None if it is no address."""
        target = target.strip()
        if not target.startswith(_SCHEME):
            return None
        address = _tidy(target.removeprefix(_SCHEME))
        known = self._aliases | {_tidy(real): place for place, real in self._addresses.items()}
        if address in known:
            return known[address]
        same_port = {place for other, place in known.items() if _port(other) == _port(address)}
        return same_port.pop() if len(same_port) == 1 else self.here

    def task_of(self, op: tf.Operation, master: Place) -> str:
        """The task on which a session at `master` runs the op."""
        spec = tf.DeviceSpec.from_string(op.device)
        return device_of(next((place for place in (master, *self._places) if _matches(spec, place)), master))

    def is_shared(self, variable: tf.Operation, master: Place) -> bool:
        task = self.task_of(variable, master)
        return task != device_of(self.here) or self.here == self._hub

    def readdress(self, jobs: Mapping[str, Mapping[int, Any]]) -> dict[str, Any]:
        """The script's jobs with the real tasks. A script may hold several clusters, of which one is in use."""
        places = {(job, index): address for job, tasks in jobs.items() for index, address in tasks.items()}
        aliases = {_tidy(tf.compat.as_str_any(a)): place for place, a in places.items() if place in self._addresses}
        if own := places.get(self.here):  # scripts also give several tasks one address
            aliases[_tidy(tf.compat.as_str_any(own))] = self.here
        in_use = places.keys() == self._addresses.keys()
        self._aliases = self._aliases | aliases if in_use else aliases | self._aliases
        return {job: list(self.task.cluster.get(job, ())) for job in jobs}

    def patch_tensorflow(self, end_task: Callable[[], None]) -> None:
        @patch(tf1.train.ClusterSpec, "__init__")
        def use_real_addresses(original: Any, spec: Any, cluster: Any) -> None:
            original(spec, cluster)
            original(spec, self.readdress(spec._cluster_spec))

        # Only this task's port is closed to other machines, so a local server too is this task's.
        @patch(tf1.train.Server, "__init__")
        def share_one_server(
            _: Any,
            server: Any,
            server_or_cluster_def: Any,
            job_name: str | None = None,
            task_index: int | None = None,
            protocol: str | None = None,
            config: tf1.ConfigProto | None = None,
            start: bool = True,
        ) -> None:
            if isinstance(server_or_cluster_def, tf1.train.ServerDef):
                tf1.train.ClusterSpec(server_or_cluster_def.cluster)  # to learn its addresses
                config = config or server_or_cluster_def.default_session_config
            else:
                tf1.train.ClusterSpec(server_or_cluster_def)
            vars(server).update(vars(self.serve(config)))

        # The real one cannot be interrupted, and a task that is in it has done its part.
        @patch(tf1.train.Server, "join")
        def join(_: Any, server: Any) -> None:
            if threading.current_thread() is threading.main_thread():
                end_task()
            threading.Event().wait()


def _matches(spec: tf.DeviceSpec, place: Place) -> bool:
    return spec.job in (None, place[0]) and spec.task in (None, place[1])


def _tidy(address: str) -> str:
    return "".join(address.split()).lower().removeprefix(_SCHEME).rstrip("/")


def _port(address: str) -> str:
    return address.rpartition(":")[2]


def _answers(address: str) -> bool:
    """Connecting proves nothing, since the launcher holds the port until the server does. Only a server speaks."""
    host, _, port = address.rpartition(":")
    with suppress(OSError), socket.create_connection((host.strip("[]"), int(port)), timeout=1) as connection:
        connection.sendall(_HTTP2_GREETING)
        return bool(connection.recv(1))
    return False
