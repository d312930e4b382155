"""What the launcher does better on Linux. Each function says what its callers fall back on elsewhere."""

import ctypes
import socket
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress

_SO_ATTACH_FILTER, _SO_ATTACH_REUSEPORT_CBPF = 26, 51
_LOAD_WORD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06  # classic BPF, from linux/filter.h
_ARRIVAL_INTERFACE = 0xFFFFF008  # SKF_AD_OFF + SKF_AD_IFINDEX
_LOOPBACK = 1  # its index in every network namespace
_WHOLE_PACKET = 0xFFFFFFFF
# IP_MINTTL and IPV6_MINHOPCOUNT
_LEAST_TIME_TO_LIVE = {socket.AF_INET: (socket.IPPROTO_IP, 21), socket.AF_INET6: (socket.IPPROTO_IPV6, 73)}


def steer_by_interface(guard: socket.socket, interfaces: Sequence[int]) -> bool:
    """The port's next listener gets what arrives on loopback or these, and the guard the rest. False elsewhere."""
    return _attach(guard, _SO_ATTACH_REUSEPORT_CBPF, interfaces, inside=1)  # listeners are numbered as they came


def drop_outside_packets(guard: socket.socket, interfaces: Sequence[int]) -> bool:
    """False elsewhere, and on kernels that keep filters on TCP sockets for administrators."""
    return _attach(guard, _SO_ATTACH_FILTER, interfaces, inside=_WHOLE_PACKET)


def drop_ordinary_packets(guard: socket.socket) -> None:
    """Demands the highest time to live, which callers do not use. Elsewhere they connect and are hung up on."""
    if sys.platform == "linux":
        with suppress(OSError):
            guard.setsockopt(*_LEAST_TIME_TO_LIVE[guard.family], 255)


def _attach(listener: socket.socket, option: int, interfaces: Sequence[int], inside: int) -> bool:
    """Attaches a program that answers `inside` for packets from loopback or these interfaces, and 0 for others."""
    if sys.platform != "linux":
        return False
    instructions = [(_LOAD_WORD, 0, 0, _ARRIVAL_INTERFACE)]
    for interface in _LOOPBACK, *interfaces:  # what a machine sends to any address of its own arrives on loopback
        instructions += [(_JUMP_IF_EQUAL, 0, 1, interface), (_RETURN, 0, 0, inside)]
    instructions.append((_RETURN, 0, 0, 0))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *fields) for fields in instructions))
    try:
        listener.setsockopt(socket.SOL_SOCKET, option, struct.pack("HP", len(instructions), ctypes.addressof(code)))
    except OSError:
        return False
    return True
