"""Which of a cluster's addresses are this machine's."""

import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from ipaddress import ip_address

from tfmigrate_sync.errors import Refusal
from tfmigrate_sync.launch import ports

_RETRY = 0.5  # seconds


def own_hosts(host: str, peers: Iterable[str], deadline: float, say: Callable[[str], None]) -> list[str]:
    """The numeric addresses on which the task called `host` listens.

    A pod's name appears only some time after the pod, so names are tried until the deadline.
    """
    found = _resolve_by(host, deadline, say)
    if not found:
        raise Refusal(f"cannot resolve {host}, the host of this task")
    own = list(filter(_is_own, found))
    if not own:
        advice = "if it is forwarded here, give the address that it arrives at with --listen"
        raise Refusal(f"this task's host is {host}, but no interface of this machine has that address; {advice}")
    if not all(map(_is_inward, own)):
        return own
    # Debian gives a machine's own name a loopback address. The peers then know it by the one that faces them.
    outer = (each for peer in peers for each in _resolve_by(peer, deadline, say) if not _is_own(each))
    inner = [each for each in own if not ip_address(each).is_unspecified]
    return list(dict.fromkeys([*inner, *filter(_is_own, ports.LOOPBACK), *filter(None, map(_facing, outer))]))


def is_this_machine(host: str) -> bool:
    return any(map(_is_own, resolve(host)))


def resolve(host: str) -> list[str]:
    try:
        return list(dict.fromkeys(str(found[4][0]) for found in socket.getaddrinfo(host, None)))
    except (OSError, UnicodeError):
        return []


def family_of(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _resolve_by(host: str, deadline: float, say: Callable[[str], None]) -> list[str]:
    if not (found := resolve(host)):
        say(f"waiting for the name {host} to resolve")
    while not found and time.monotonic() < deadline:
        time.sleep(_RETRY)
        found = resolve(host)
    return found


def _is_inward(host: str) -> bool:
    return ip_address(host).is_loopback or ip_address(host).is_unspecified


def _is_own(host: str) -> bool:
    # All of 127.0.0.0/8 is loopback's, though it lists one address. ::1 may be switched off.
    return host in ports.interfaces_by_address() or (_is_inward(host) and host != "::1")


def _facing(peer: str) -> str | None:
    """The address from which this machine would call the peer. Nothing is sent."""
    with suppress(OSError), socket.socket(family_of(peer), socket.SOCK_DGRAM) as probe:
        probe.connect((peer, 1))
        return probe.getsockname()[0]
    return None
