"""What the launcher does better on Linux. Each function says what its callers fall back on elsewhere."""

import ctypes
import signal
import socket
import struct
import sys

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_SO_ATTACH_FILTER, _SO_ATTACH_REUSEPORT_CBPF = 26, 51
_LOAD_WORD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06  # classic BPF, from linux/filter.h
_ARRIVAL_INTERFACE = 0xFFFFF008  # SKF_AD_OFF + SKF_AD_IFINDEX
_WHOLE_PACKET = 0xFFFFFFFF


def die_with_parent() -> None:
    """Elsewhere a task ends itself, once it sees the launcher's socket close."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def adopt_orphans() -> None:
    """Keeps daemonised descendants below this process. Elsewhere they are found by their process group."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def admit_loopback_only(guard: socket.socket) -> bool:
    """Gives the next listener on `guard`'s port what arrives on loopback, and drops the rest. False if it cannot."""
    if sys.platform != "linux":
        return False
    try:
        # The first program picks a listener by the order in which they came, the second how much the guard takes.
        _attach(guard, _SO_ATTACH_REUSEPORT_CBPF, on_loopback=1)
        _attach(guard, _SO_ATTACH_FILTER, on_loopback=_WHOLE_PACKET)
    except OSError:
        return False
    return True


def _attach(listener: socket.socket, option: int, on_loopback: int) -> None:
    """Attaches a program that answers 0 for packets from any other interface."""
    instructions = [
        (_LOAD_WORD, 0, 0, _ARRIVAL_INTERFACE),
        (_JUMP_IF_EQUAL, 0, 1, socket.if_nametoindex("lo")),
        (_RETURN, 0, 0, on_loopback),
        (_RETURN, 0, 0, 0),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *fields) for fields in instructions))
    listener.setsockopt(socket.SOL_SOCKET, option, struct.pack("HP", len(instructions), ctypes.addressof(code)))


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
