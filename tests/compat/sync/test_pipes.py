import os
import socket

import numpy as np
import pytest

from tfmigrate_compat.sync import pipes


@pytest.fixture
def ends(tmp_path):
    name = f"test {os.getpid()} {tmp_path.name}"
    assert pipes.connect(name) is None
    with pipes.listen(name) as listener:
        return [pipes.connect(name), pipes.Pipe(listener.accept()[0])]


def send(end, data):
    with end.sending(len(data)) as block:
        block[:] = data


def test_a_block_is_unchanged_for_as_long_as_a_view_of_it_is_held(ends):
    random, held = np.random.default_rng(0), []
    for _ in range(500):
        side = random.integers(2)
        data = random.integers(256, size=random.integers(10 ** random.integers(1, 6)), dtype=np.uint8)
        send(ends[side], data)
        held.append((ends[1 - side].receive()[1:], data[1:]))
        held = [pair for pair in held if random.random() < 0.8]
        assert all(np.array_equal(*pair) for pair in held)


def test_a_long_conversation_needs_no_more_memory_than_a_short_one(ends):
    def converse(turns):
        for turn in range(turns):
            send(ends[turn % 2], np.zeros(1000, np.uint8))
            ends[1 - turn % 2].receive()
        return len(os.listdir("/proc/self/fd"))

    assert converse(4) >= converse(400)


def test_a_block_outlives_its_sender_whose_going_is_an_error_after_it(ends):
    send(ends[0], [1, 2])
    del ends[0]
    assert ends[0].receive().tolist() == [1, 2]
    with pytest.raises(ConnectionError):
        ends[0].receive()


def test_a_default_timeout_of_the_scripts_does_not_apply(request):
    socket.setdefaulttimeout(0.001)
    try:
        assert [end.connection.gettimeout() for end in request.getfixturevalue("ends")] == [None, None]
    finally:
        socket.setdefaulttimeout(None)
