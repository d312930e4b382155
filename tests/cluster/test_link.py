import socket
import threading

import pytest

from tfmigrate_sync.cluster.link import Broken, Link
from tfmigrate_sync.launch import ports


@pytest.fixture
def ends():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as near:
        far = server.accept()[0]
        yield near, far
        far.close()


def test_signs_of_life_keep_a_quiet_link_open_past_its_patience(ends):
    near, far = (Link(end, patience=2) for end in ends)
    threading.Thread(target=lambda: far.send(far.receive()), daemon=True).start()
    threading.Timer(3, near.send, [{"word": "é\n"}]).start()
    assert near.receive() == {"word": "é\n"}


@pytest.mark.parametrize("sent", [b"PRI * HTTP/2.0\r\n", b"[1]\n", b"\xff\n", b"[" * 70_000], ids=len)
def test_other_protocols_are_not_taken_for_a_task(ends, sent):
    threading.Thread(target=ends[1].sendall, args=[sent], daemon=True).start()
    with pytest.raises(Broken, match="something else"):
        Link(ends[0], patience=60).receive()


def test_hanging_up_ends_a_wait_for_a_server_that_will_never_answer(ends):
    near, far = ends
    host, port = near.getpeername()
    ports.hang_up(["127.0.0.2"], port)
    far.sendall(b"!")
    assert near.recv(1) == b"!"
    ports.hang_up([host], port)
    near.settimeout(60)
    assert near.recv(1) == b""
