"""Ports that are free, stay free, and are closed to outsiders before any server listens on them.

TensorFlow's server listens on every interface, whatever address it is given, but it can be told to share its port.
So a guard socket is there first, and takes whatever comes from outside.
"""

import errno
import select
import socket
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress

import psutil

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import linux

SHARING = {"TF_GRPC_REUSE_PORT": "true"}  # without it a server cannot start on a guarded port
LOOPBACK = ("127.0.0.1", "::1")


class Port:
    """A port, by default of the kernel's choice, that is guarded for as long as any process holds `guards`.

    It stays open on the addresses in `hosts`, for callers on their interfaces.
    """

    def __init__(self, number: int = 0, hosts: Collection[str] = LOOPBACK) -> None:
        wildcard = _wildcard_socket(number)
        self.number: int = wildcard.getsockname()[1]
        self.address = f"127.0.0.1:{self.number}"
        wildcard.listen()
        own = interfaces_by_address()
        # An alias such as eth0:1 is no interface of its own.
        interfaces = [socket.if_nametoindex(own[host].partition(":")[0]) for host in hosts if host in own]
        others = [host for host in own if host not in hosts]
        if not linux.steer_by_interface(wildcard, interfaces):
            wildcard.close()
            self.guards = _occupy(others, self.number)
        elif linux.drop_outside_packets(wildcard, interfaces) and hosts == LOOPBACK:
            self.guards = [wildcard]
        else:
            # The server is safe from other interfaces already. This closes the machine's other addresses, and spares
            # callers a connection to the guard. Link-local ones are left out because a host of containers has hundreds.
            self.guards = [wildcard, *_occupy([host for host in others if "%" not in host], self.number)]

    def close(self) -> None:
        for guard in self.guards:
            guard.close()


class UnplannedPorts:
    """Guards the ports of the servers that a task starts besides its own."""

    def __init__(self, planned: Iterable[int]) -> None:
        self._guarded = set(planned)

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


def split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def turn_away(guard: socket.socket) -> None:
    """Hangs up on a caller that reached the guard, as a task does that is up before its peer. gRPC calls again."""
    guard.setblocking(False)
    with suppress(OSError):
        guard.accept()[0].close()


def hang_up(hosts: Collection[str], port: int) -> None:
    """Ends this process's connections to a server. gRPC waits for ever on one whose other end has been cut off."""
    for connection in psutil.Process().net_connections("tcp"):
        if connection.raddr and connection.raddr.port == port and connection.raddr.ip.removeprefix("::ffff:") in hosts:
            with suppress(OSError), socket.fromfd(connection.fd, connection.family, connection.type) as copy:
                copy.shutdown(socket.SHUT_RDWR)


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


def interfaces_by_address() -> dict[str, str]:
    return {
        address.address: interface
        for interface, addresses in psutil.net_if_addrs().items()
        for address in addresses
        if address.family in (socket.AF_INET, socket.AF_INET6)
    }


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
