"""Ports that are free, stay free, and are closed to other machines before any server listens on them.

TensorFlow's server listens on every interface, whatever address it is given, but it can be told to share its port.
So a guard socket is there first, and takes whatever comes from outside.
"""

import socket
from contextlib import suppress

import psutil

from tfmigrate_sync.launch import linux

SHARING = {"TF_GRPC_REUSE_PORT": "true"}  # without it a server cannot start on a guarded port


class Port:
    """A port of the kernel's choice, guarded for as long as any process holds `guards`."""

    def __init__(self) -> None:
        wildcard = _wildcard_socket()
        self.number: int = wildcard.getsockname()[1]
        self.address = f"127.0.0.1:{self.number}"
        wildcard.listen()
        if linux.admit_loopback_only(wildcard):
            self.guards = [wildcard]
        else:
            wildcard.close()
            self.guards = _occupy_outer_addresses(self.number)

    def close(self) -> None:
        for guard in self.guards:
            guard.close()


def turn_away(guard: socket.socket) -> None:
    """Hangs up on a caller that reached the guard, as a task does that is up before its peer. gRPC calls again."""
    guard.setblocking(False)
    with suppress(OSError):
        guard.accept()[0].close()


def _wildcard_socket() -> socket.socket:
    """Only sockets of one kind form a group, and gRPC takes a dual-stack one exactly if it can bind to ::1."""
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        wildcard = socket.socket(socket.AF_INET)
    else:
        wildcard = socket.socket(socket.AF_INET6)
        wildcard.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, False)
    wildcard.bind(("", 0))
    wildcard.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, True)  # after binding, so that the port is a new one
    return wildcard


def _occupy_outer_addresses(port: int) -> list[socket.socket]:
    """The portable way: a listener on a particular address wins over one on all of them."""
    guards = []
    for addresses in psutil.net_if_addrs().values():
        for family, host, *_ in addresses:
            if family in (socket.AF_INET, socket.AF_INET6) and host not in ("127.0.0.1", "::1"):
                with suppress(OSError):  # an address that cannot be bound to is not in service
                    address = socket.getaddrinfo(host, port, family, flags=socket.AI_NUMERICHOST)[0][4]
                    guards.append(socket.create_server(address, family=family, reuse_port=True))
    return guards
