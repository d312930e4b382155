"""Ports that are free, stay free, and are closed to outsiders before any server listens on them.

TensorFlow's server listens on every interface, whatever address it is given, but it can be told to share its port.
So a guard socket is there first, and takes whatever comes from outside.
"""

import errno
import socket
from collections.abc import Collection

import psutil

from . import linux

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
