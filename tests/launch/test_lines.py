from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from tfmigrate_sync.launch.lines import LONGEST_LINE, LineBuffer


def lines_of(*chunks):
    buffer = LineBuffer()
    return [line for chunk in chunks for line in buffer.feed(chunk)] + buffer.finish()


def test_line_ends_and_bad_bytes():
    assert lines_of(b"a\r", b"\n\nb\xff\xc3", b"\xa9\nlast\xc3") == ["a", "", "b\ufffdé", "last\ufffd"]


def test_a_progress_bar_shows_its_latest_state():
    buffer = LineBuffer()
    assert buffer.feed(b"\r1/3\b\b\b\r2/3\r") == []
    assert buffer.unfinished == "2/3"
    assert buffer.feed(b"\x1b[2K\x1b[1m3/3\x1b[0m\n") == ["\x1b[1m3/3\x1b[0m"]


def test_an_endless_line_is_passed_on_in_pieces():
    pieces = lines_of(*[b"x" * 65536] * 40)
    assert sum(map(len, pieces)) == 40 * 65536
    assert max(map(len, pieces)) <= LONGEST_LINE + 65536


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from([b"a", b"\n", b"\r", b"\b", b"\xc3", b"\xa9", b"\x1b[K"])), st.sets(st.integers(0, 30)))
def test_where_reads_fall_makes_no_difference(pieces, cuts):
    data = b"".join(pieces)
    assert lines_of(*(data[start:end] for start, end in pairwise([0, *sorted(cuts), None]))) == lines_of(data)
