"""Ports that are free, stay free, and are closed to other machines before any server listens on them.

TensorFlow's server listens on every interface, whatever address it is given, but it can be told to share its port.
So a guard socket is there first, and takes whatever comes from outside.
"""

import errno
import select
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain

import psutil

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import linux

SHARING = {"TF_GRPC_REUSE_PORT": "true"}  # without it a server cannot start on a guarded port


class Port:
    """A port, by default of the kernel's choice, that is guarded for as long as any process holds `guards`."""

    def __init__(self, number: int = 0) -> None:
        wildcard = _wildcard_socket(number)
        self.number: int = wildcard.getsockname()[1]
        self.address = f"127.0.0.1:{self.number}"
        wildcard.listen()
        if not linux.steer_by_interface(wildcard):
            wildcard.close()
            self.guards = _occupy(_outer_addresses(), self.number)
        elif linux.drop_outside_packets(wildcard):
            self.guards = [wildcard]
        else:
            # The server is safe already, and this spares callers a connection to the guard. Link-local addresses are
            # left out because a host of containers has hundreds.
            self.guards = [wildcard, *_occupy([host for host in _outer_addresses() if "%" not in host], self.number)]

    def close(self) -> None:
        for guard in self.guards:
            guard.close()


class UnplannedPorts:
    """Guards the ports of the servers that a task starts besides its own."""

    def __init__(self, planned: Iterable[str]) -> None:
        self._guarded = {int(address.rpartition(":")[2]) for address in planned}

    def guard(self, number: int) -> int:
        if number in self._guarded:
            return number
        try:
            port = Port(number)
        except OSError as error:
            raise Refusal(f"cannot start a server on port {number}: {error.strerror}") from None
        self._guarded.add(port.number)
        threading.Thread(target=_turn_away_for_ever, args=[port.guards], daemon=True).start()
        return port.number


def turn_away(guard: socket.socket) -> None:
    """Hangs up on a caller that reached the guard, as a task does that is up before its peer. gRPC calls again."""
    guard.setblocking(False)
    with suppress(OSError):
        guard.accept()[0].close()


def _turn_away_for_ever(guards: list[socket.socket]) -> None:
    while True:
        for guard in select.select(guards, [], [])[0]:
            turn_away(guard)


def _wildcard_socket(number: int) -> socket.socket:
    """Only sockets of one kind form a group, and gRPC takes a dual-stack one exactly if it can bind to ::1."""
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        wildcard = socket.socket(socket.AF_INET)
    else:
        wildcard = socket.socket(socket.AF_INET6)
        wildcard.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
    wildcard.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, number != 0)  # an earlier run's connections may linger
    wildcard.bind(("", number))
    wildcard.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)  # after binding, so that the port is a new one
    return wildcard


def _outer_addresses() -> list[str]:
    addresses = chain.from_iterable(psutil.net_if_addrs().values())
    hosts = [address.address for address in addresses if address.family in (socket.AF_INET, socket.AF_INET6)]
    return [host for host in hosts if host not in ("127.0.0.1", "::1")]


def _occupy(hosts: list[str], port: int) -> list[socket.socket]:
    """The portable way: a listener on a particular address wins over one on all of them."""
    guards = []
    for host in hosts:
        family, *_, address = socket.getaddrinfo(host.encode(), port, flags=socket.AI_NUMERICHOST)[0]
        try:
            guards.append(socket.create_server(address, family=family, reuse_port=True))
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:  # such an address is not in service
                raise
        else:
            linux.drop_ordinary_packets(guards[-1])
    return guards
