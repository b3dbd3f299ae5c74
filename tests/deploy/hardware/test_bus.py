"""What the client makes of any bytes that come back: exactly what the devices sent, or `NoAnswer`."""

from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sim2real.deploy.hardware.bus import Bus, NoAnswer
from sim2real.deploy.virtual.packets import HEADER, STATUS, Packet, crc

IDS, SIZE = (200, 20, 21), 12
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
pieces = st.sampled_from([b"\xff", b"\xfd", b"\xff\xff\xfd", HEADER, b"\x55", b"\x00"]) | st.binary(max_size=3)
noise = st.lists(pieces, max_size=12).map(b"".join)
blocks = st.lists(noise.map(lambda data: data.ljust(SIZE)[:SIZE]), min_size=len(IDS), max_size=len(IDS))


class Wire:
    """A serial port that answers each request with `answer`. `waiting` arrived before the request."""

    def __init__(self, answer, waiting):
        self.answer, self.waiting = answer, waiting

    def write(self, data):
        self.waiting += self.answer
        return len(data)

    def read(self, size):
        data, self.waiting = self.waiting[:size], self.waiting[size:]
        return data

    def reset_input_buffer(self):
        self.waiting = b""


def answers(sent, error=0):
    return b"".join(Packet(i, STATUS, bytes([error]) + block).encode() for i, block in zip(IDS, sent, strict=True))


def read(answer, waiting=b""):
    with patch("serial.Serial", lambda *_, **__: Wire(answer, waiting)):
        return Bus("wire", 1_000_000, 0.001).read_blocks(IDS, 124, SIZE)


@seeded
@given(blocks, blocks, st.sampled_from([0x00, 0x80]))
@example([b"\xff\xff\xfd\xff" + bytes(8)] * 3, [bytes(SIZE)] * 3, 0)  # a PWM of -1 beside a current of -3 mA
@example([b"\xff\xff\xfd\xff\xfd\xfd" + bytes(6)] * 3, [bytes(SIZE)] * 3, 0)
def test_any_values_arrive_whole_and_a_late_answer_is_not_taken_for_them(sent, earlier, alert):
    assert read(answers(sent, alert), waiting=answers(earlier)) == sent


@seeded
@given(blocks, st.integers(0, 10_000))
def test_a_flipped_bit_is_never_read_as_a_value(sent, bit):
    stream = bytearray(answers(sent))
    stream[bit // 8 % len(stream)] ^= 1 << bit % 8
    with pytest.raises(NoAnswer):
        read(bytes(stream))


@seeded
@given(blocks, st.integers(0, 80), st.integers(0, 30), noise)
def test_a_spliced_stream_gives_what_was_sent_or_no_answer(sent, start, size, inserted):
    stream = answers(sent)
    with suppress(NoAnswer):
        assert read(stream[:start] + inserted + stream[start + size :]) == sent


@pytest.mark.parametrize("length", [0, 1, 2, 3, SIZE + 3, SIZE + 5, 1000, 65_535])
def test_a_sound_packet_of_another_length_is_no_answer(length):
    framed = (HEADER + bytes([IDS[0]]) + length.to_bytes(2, "little") + bytes([STATUS]) + bytes(length))[: length + 5]
    with pytest.raises(NoAnswer) as failure:
        read(framed + crc(framed))
    assert failure.value.device == IDS[0]


def test_an_answer_that_reports_an_error_is_no_answer():
    with pytest.raises(NoAnswer, match="not what was asked for"):
        read(answers([bytes(SIZE)] * 3, error=7))


def test_endless_noise_does_not_hold_up_the_loop():
    with patch.object(Wire, "read", lambda _, size: b"\xaa" * size), pytest.raises(NoAnswer, match="corrupt"):
        read(b"")
