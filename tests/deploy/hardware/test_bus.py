"""What the client makes of any bytes that come back: exactly what the devices sent, or `NoAnswer`."""

import os
import termios
from contextlib import suppress
from io import FileIO
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sim2real.deploy.hardware.bus import Bus
from sim2real.deploy.hardware.dynamixel import DYNAMIXEL
from sim2real.deploy.hardware.feetech import FEETECH
from sim2real.deploy.hardware.port import NoAnswer, Port, PortLost

IDS, SIZE, HEADER = (200, 20, 21), 12, DYNAMIXEL.protocol.header
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
pieces = st.sampled_from([b"\xff", b"\xfd", b"\xff\xff\xfd", HEADER, b"\x55", b"\x00"]) | st.binary(max_size=3)
noise = st.lists(pieces, max_size=12).map(b"".join)
blocks = st.lists(noise.map(lambda data: data.ljust(SIZE)[:SIZE]), min_size=len(IDS), max_size=len(IDS))
each_family = pytest.mark.parametrize("family", [DYNAMIXEL, FEETECH], ids=lambda family: family.name)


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


def answers(family, sent, error=0):
    statuses = (family.protocol.status(device, error, block) for device, block in zip(IDS, sent, strict=True))
    return b"".join(map(family.protocol.encode, statuses))


def read(family, answer, waiting=b"", baud_rate=1_000_000, timeout=1):
    with patch("serial.Serial", lambda *_, **__: Wire(answer, waiting)):
        return Bus(Port("wire", baud_rate, timeout), family).read_blocks(IDS, 124, SIZE)


@each_family
@seeded
@given(blocks, blocks, st.sampled_from([0x00, 0x80]))
@example([b"\xff\xff\xfd\xff" + bytes(8)] * 3, [bytes(SIZE)] * 3, 0)  # a PWM of -1 beside a current of -3 mA
@example([b"\xff\xff\xfd\xff\xfd\xfd" + bytes(6)] * 3, [bytes(SIZE)] * 3, 0)
def test_any_values_arrive_whole_and_a_late_answer_is_not_taken_for_them(family, sent, earlier, alert):
    assert read(family, answers(family, sent, alert), waiting=answers(family, earlier)) == sent


@each_family
@seeded
@given(blocks, st.integers(0, 10_000))
def test_a_flipped_bit_is_never_read_as_a_value(family, sent, bit):
    stream = bytearray(answers(family, sent))
    stream[bit // 8 % len(stream)] ^= 1 << bit % 8
    with pytest.raises(NoAnswer):
        read(family, bytes(stream))


@seeded
@given(blocks, st.integers(0, 80), st.integers(0, 30), noise)
def test_a_spliced_stream_gives_what_was_sent_or_no_answer(sent, start, size, inserted):
    """Feetech's check has 8 bits, so it lets one such stream in 256 through."""
    stream = answers(DYNAMIXEL, sent)
    with suppress(NoAnswer):
        assert read(DYNAMIXEL, stream[:start] + inserted + stream[start + size :]) == sent


@pytest.mark.parametrize("length", [0, 1, 2, 3, SIZE + 3, SIZE + 5, 1000, 65_535])
def test_a_sound_packet_of_another_length_is_no_answer(length):
    framed = (HEADER + bytes([IDS[0]]) + length.to_bytes(2, "little") + b"\x55" + bytes(length))[: length + 5]
    with pytest.raises(NoAnswer) as failure:
        read(DYNAMIXEL, framed + DYNAMIXEL.protocol.check(framed))
    assert failure.value.device == IDS[0]


@each_family
def test_an_answer_of_another_size_is_no_answer(family):
    with pytest.raises(NoAnswer, match="not what was asked for"):
        read(family, answers(family, [bytes(SIZE - 1)] * 3))


@each_family
def test_answers_that_take_longer_on_the_wire_than_the_timeout_arrive(family):
    sent, whole = [bytes(range(SIZE))] * 3, Wire.read
    with patch.object(Wire, "read", lambda wire, size: whole(wire, min(size, 19))):  # what 9600 baud brings in 20 ms
        assert read(family, answers(family, sent), baud_rate=9600, timeout=0.02) == sent
        with pytest.raises(NoAnswer, match="missing"):
            read(family, answers(family, sent), timeout=0.02)


def test_an_answer_that_reports_an_error_is_no_answer():
    with pytest.raises(NoAnswer, match="not what was asked for"):
        read(DYNAMIXEL, answers(DYNAMIXEL, [bytes(SIZE)] * 3, error=7))


@each_family
def test_endless_noise_does_not_hold_up_the_loop(family):
    with patch.object(Wire, "read", lambda _, size: b"\xaa" * size), pytest.raises(NoAnswer, match="corrupt"):
        read(family, b"")


def test_a_write_that_ends_late_is_no_lost_port_unless_the_port_takes_nothing(monkeypatch):
    """A process that is held up in mid-write must still be able to turn the torque off."""
    monkeypatch.setattr("sim2real.deploy.hardware.port.WRITE_TIMEOUT", 1e-9)
    near, far = os.openpty()
    with FileIO(near) as servos, FileIO(far), Port(os.ttyname(far), 115_200, 1) as port:
        port.send(b"late")
        assert servos.read(4) == b"late"
        termios.tcflow(far, termios.TCOOFF)
        with pytest.raises(PortLost, match="is gone"):
            port.send(b"stuck")
