"""Watches the one task on this side of a job, and ends it together with its peers."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from tfmigrate_compat.task import Place
from tfmigrate_sync.cluster.link import BEAT
from tfmigrate_sync.cluster.peers import Peer, Peers, Trouble
from tfmigrate_sync.launch import ports
from tfmigrate_sync.launch.channel import Channel
from tfmigrate_sync.launch.messages import Ended, HangUp, JobOrder
from tfmigrate_sync.launch.plan import Plan
from tfmigrate_sync.launch.supervisor import Listeners, Supervisor
from tfmigrate_sync.launch.watched import Watched

_LAST_BEATS = 2 * BEAT  # what a peer may still send while it goes down
_SUSPECT = 6 * BEAT  # of silence


class PeerSupervisor(Supervisor):
    """`on_loss` is told of each worker that the job goes on without."""

    def __init__(
        self,
        job: JobOrder,
        keeper: Channel,
        task: Watched,
        listeners: Listeners,
        plan: Plan,
        peers: Peers,
        on_loss: Callable[[str], None],
    ) -> None:
        super().__init__(job, keeper, [task], listeners, None)
        self._task, self._plan, self._peers, self._on_loss = task, plan, peers, on_loss
        self._needed_peers = [peer for peer in peers.all if plan.waits_for(peer.place[0])]
        self._spare = [peer for peer in peers.all if plan.is_coordinated and peer.place[0] == plan.worker_job]
        self._lost_at: dict[Place, int] = {}  # the coordinator's count of connections at the time

    def _workers_ended(self) -> bool:
        return super()._workers_ended() and all(peer.ended for peer in self._needed_peers)

    def _workers_only_serve(self) -> bool:
        return super()._workers_only_serve() and not any(p.ended and p.ended.returned for p in self._needed_peers)

    def _await_parameter_servers(self) -> None:
        """Every server stays up until no task has any more use for it."""
        super()._await_parameter_servers()
        if not self._failures:
            self._peers.tell_leaving()
            self._wait(lambda: bool(self._failures) or all(p.leaving or not p.link for p in self._peers.all), math.inf)
        self._hear_peers()

    def _await_true_cause(self) -> None:
        """An error that blames a peer stands only if every peer has been heard from since."""
        since, longest = time.monotonic() + _LAST_BEATS, self._peers.timeouts.silence + _LAST_BEATS
        self._wait(lambda: self._knows_cause() or self._peers.heard_since(since), longest)
        self._hear_peers()
        if cause := self._cause():
            self._peers.tell_failure(cause, is_loss=self._was_killed(cause))

    def _on_end(self, task: Watched, ended: Ended) -> None:
        self._hear_peers()
        # TensorFlow may give up on a silent peer first, with an error of any kind that does not name it.
        if ended.blame == "script" and not self._peers.heard_since(time.monotonic() - _SUSPECT):
            ended = replace(ended, blame="peer")
        super()._on_end(task, ended)
        if not (self._failures or self._stopping):
            self._peers.tell_ended(task.ended or ended)

    def _was_killed(self, cause: Ended) -> bool:
        return self._task.gone and cause.failure is not None and cause.failure.task == self._task.name

    def _tick(self) -> None:
        super()._tick()
        self._hear_peers()

    def _hear_peers(self) -> None:
        while not (self._peers.troubles.empty() or self._stopping):
            trouble = self._peers.troubles.get()
            if self._can_bear(trouble):
                self._go_on_without(trouble.peer, trouble.ended)
            else:
                self._on_failure(trouble.ended, None)

    def _can_bear(self, trouble: Trouble) -> bool:
        """The coordinator decides, and tells the parameter servers if the job is over."""
        if trouble.peer not in self._spare:
            return False
        if not self._task.order.needed or self._task.ended:
            return True
        # It waits for ever for a worker that it has never reached, and takes none back until all are back.
        connections = self._task.connections
        others = [peer for peer in self._spare if peer.link and self._lost_at.get(peer.place) != connections]
        return trouble.is_loss and connections > 0 and any(peer is not trouble.peer for peer in others)

    def _go_on_without(self, peer: Peer, ended: Ended) -> None:
        self._lost_at[peer.place] = self._task.connections
        with suppress(OSError):
            self._task.channel.send(HangUp(peer.hosts, ports.split(peer.address)[1]))
        if ended.failure and self._task.order.needed and not self._task.ended:
            self._on_loss(f"going on without {ended.failure.task}: {ended.failure.summary}")
