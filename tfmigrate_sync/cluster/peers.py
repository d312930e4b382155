"""Ties a task to each of its peers, so that it hears at once when one ends, fails or is lost.

The ties are made on the tasks' own ports before the script starts, and outlast the listeners that accepted them.
So TensorFlow gets the ports afterwards, and a cluster needs no others.
"""

import select
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Self

from tfmigrate_compat.task import Place
from tfmigrate_sync.cluster.addresses import family_of, resolve
from tfmigrate_sync.cluster.assignment import Assignment, describe, name_of
from tfmigrate_sync.cluster.link import Broken, Link, Message
from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import ports
from tfmigrate_sync.launch.messages import Ended
from tfmigrate_sync.launch.outcome import Failure

# All in seconds.
_LOOK = 0.05
_REDIAL_SOONEST, _REDIAL_LATEST = 0.1, 1.0
_CONNECT = 3.0
_MENTION_AFTER = 5.0  # of waiting for peers, before the user hears of it


@dataclass(frozen=True)
class Timeouts:
    start: float  # for every peer to appear
    silence: float  # after which a peer is lost


@dataclass
class Peer:
    place: Place
    address: str
    hosts: tuple[str, ...] = ()  # what its name stood for when it answered; a lost pod's name is gone too
    link: Link | None = None
    obstacle: str = "it has not called"  # why there is no link yet
    ended: Ended | None = None
    leaving: bool = False  # it needs nothing more of the others

    def __str__(self) -> str:
        return f"{name_of(self.place)} ({self.address})"


@dataclass(frozen=True)
class Trouble:
    """A failure that a peer has told of, its own or another's, or the loss of that peer."""

    peer: Peer
    ended: Ended
    is_loss: bool


class Peers:
    """Threads of its own keep the ties alive, whatever holds up the caller."""

    def __init__(self, assignment: Assignment, timeouts: Timeouts) -> None:
        plan, self._here = assignment.plan, assignment.place
        self._counts, self.timeouts = plan.counts, timeouts
        self.deadline = time.monotonic() + timeouts.start
        self._replaceable = plan.worker_job if plan.is_coordinated else None
        # Of two tasks the earlier calls. Workers that may come back are last, and need no ties among themselves.
        order = sorted(plan.places, key=lambda place: (place[0] == self._replaceable, place))
        apart = [place for place in order if place == self._here or place[0] == self._here[0] == self._replaceable]
        self.all = [Peer(place, assignment.address_of(place)) for place in order if place not in apart]
        self._to_call = [peer for peer in self.all if order.index(peer.place) > order.index(self._here)]
        self.troubles: SimpleQueue[Trouble] = SimpleQueue()
        self._mismatch: str | None = None
        self._told: list[Message] = []  # for a peer that comes later
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if error:
            summary = str(error) if isinstance(error, Exception) else "it was stopped by a signal"
            self.tell_failure(Ended(Failure(name_of(self._here), summary)), is_loss=not isinstance(error, Exception))
        self._closed.set()
        for link in self._links():
            link.close()

    def gather(self, port: ports.Port, hosts: Sequence[str], say: Callable[[str], None]) -> Failure | None:
        """Returns when every peer is tied to this task, or with the reason why that will not be."""
        mention_at = time.monotonic() + _MENTION_AFTER
        with ExitStack() as held:
            listeners = [held.enter_context(_listen(host, port.number)) for host in hosts]
            for peer in self._to_call:
                _in_background(self._call, peer)
            while absent := [peer for peer in self.all if not peer.link]:
                if self._mismatch:
                    raise Refusal(self._mismatch)
                if not self.troubles.empty():
                    return self._give_up(self.troubles.get().ended)
                if time.monotonic() >= self.deadline:
                    return self._give_up(Ended(_absence(absent, self.timeouts.start)))
                if time.monotonic() >= mention_at:
                    mention_at = self.deadline
                    say(f"waiting for {', '.join(map(str, absent))}")
                for ready in select.select([*listeners, *port.guards], [], [], _LOOK)[0]:
                    self._accept(ready) if ready in listeners else ports.turn_away(ready)
        return None

    def heard_since(self, moment: float) -> bool:
        """Whether every peer that is still tied to this task has been."""
        return all(link.heard_at > moment for link in self._links())

    def tell_ended(self, ended: Ended) -> None:
        self._tell({"ended": True, "returned": ended.returned})

    def tell_leaving(self) -> None:
        self._tell({"leaving": True})

    def tell_failure(self, ended: Ended, is_loss: bool = False) -> None:
        """Also for another task's, so that all name the same cause."""
        if failure := ended.failure:
            summary = f"{failure.location}: {failure.summary}" if failure.location else failure.summary
            self._tell({"failed": failure.task, "summary": summary, "follows": ended.blame == "peer", "lost": is_loss})

    def _tell(self, message: Message) -> None:
        with self._lock:
            if message not in self._told:
                self._told.append(message)
                for link in self._links():
                    link.send(message)

    def _links(self) -> list[Link]:
        return [link for peer in self.all if (link := peer.link)]

    def _give_up(self, ended: Ended) -> Failure | None:
        self.tell_failure(ended)
        return ended.failure

    def _call(self, peer: Peer) -> None:
        """Calls until the peer answers. A worker that a coordinator can take back is called again once it is lost."""
        pause = _REDIAL_SOONEST
        while not self._closed.is_set():
            try:
                link = self._dial(peer)
            except (OSError, Broken) as error:
                peer.obstacle = getattr(error, "strerror", None) or str(error)
            else:
                self._attend(peer, link)
                if peer.place[0] != self._replaceable:
                    return
            self._closed.wait(pause)
            pause = min(pause * 1.2, _REDIAL_LATEST)

    def _dial(self, peer: Peer) -> Link:
        host, port = ports.split(peer.address)
        hosts, connection = resolve(host), socket.create_connection((host, port), _CONNECT)
        link = Link(connection, self.timeouts.silence)
        with ExitStack() as on_error:
            on_error.callback(link.close)
            if connection.getsockname() == connection.getpeername():  # the kernel lent this end the very port
                raise Broken("Connection refused")
            link.send(self._greeting())
            self._recognise(link.receive(), [peer], f"the task at {peer.address}")
            on_error.pop_all()
        peer.hosts = tuple(hosts)
        return link

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            connection, (host, *_) = listener.accept()
            _in_background(self._answer, Link(connection, self.timeouts.silence), host)

    def _answer(self, link: Link, host: str) -> None:
        try:
            greeting = link.receive()
            link.send(self._greeting())
            callers = [peer for peer in self.all if peer not in self._to_call and not peer.link]
            peer = self._recognise(greeting, callers, f"a task at {host}")
        except Broken:  # such as the server of a peer that has started its script already
            link.close()
        else:
            self._attend(peer, link)

    def _greeting(self) -> Message:
        return {"tfmigrate": name_of(self._here), "counts": self._counts}

    def _recognise(self, greeting: Message, expected: Sequence[Peer], who: str) -> Peer:
        match greeting:
            case {"tfmigrate": str(name), "counts": dict(counts)} if all(isinstance(n, int) for n in counts.values()):
                found = [peer for peer in expected if name_of(peer.place) == name]
                if found and counts == self._counts:
                    return found[0]
                self._mismatch = (
                    f"{who} is {name} of {describe(counts)}, which does not fit {name_of(self._here)} of "
                    f"{describe(self._counts)}; give every task the same cluster and a place of its own"
                )
        raise Broken("something else answers on its port")

    def _attend(self, peer: Peer, link: Link) -> None:
        with self._lock:
            for message in self._told:
                link.send(message)
            peer.link = link
        try:
            while True:
                self._hear(peer, link.receive())
        except Broken as error:
            if peer.link and not peer.leaving:
                failure = Failure(name_of(peer.place), f"lost at {peer.address}: {error}")
                self.troubles.put(Trouble(peer, Ended(failure), is_loss=True))
        peer.link, peer.obstacle = None, "it has gone again"
        link.close()

    def _hear(self, peer: Peer, message: Message) -> None:
        match message:
            case {"ended": True, "returned": bool(returned)}:
                peer.ended = Ended(returned=returned)
            case {"leaving": True}:
                peer.leaving = True
            case {"failed": str(task), "summary": str(summary), "follows": bool(follows), "lost": bool(is_loss)}:
                ended = Ended(Failure(task, summary), "peer" if follows else "script")
                self.troubles.put(Trouble(peer, ended, is_loss))
                peer.link = None  # it is on its way out


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=family_of(host), reuse_port=True)
    except OSError as error:
        raise Refusal(f"cannot listen on port {port} of {host}: {error.strerror}") from None
    listener.setblocking(False)
    return listener


def _absence(absent: Sequence[Peer], seconds: float) -> Failure:
    first, others = absent[0], ", ".join(map(str, absent[1:]))
    summary = f"absent from {first.address} for {seconds:g} s: {first.obstacle}"
    return Failure(name_of(first.place), f"{summary}; also absent: {others}" if others else summary)


def _in_background(function: Callable[..., None], *arguments: Any) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()
