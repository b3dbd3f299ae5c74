import dynamixel_sdk as sdk
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real.deploy.virtual.packets import HEADER, MAX_LENGTH, STATUS, Packet, Parser

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
awkward = st.lists(st.sampled_from([b"\xff", b"\xfd", b"\xff\xff\xfd", HEADER]) | st.binary(max_size=4), max_size=12)
awkward = awkward.map(b"".join)
packets = st.builds(Packet, st.integers(0, 252), st.integers(1, 0x93), awkward)


@pytest.mark.parametrize(
    ("packet", "text"),
    [  # The examples of ROBOTIS's e-Manual, Protocol 2.0.
        (Packet(1, 0x01), "FF FF FD 00 01 03 00 01 19 4E"),
        (Packet(0xFE, 0x01), "FF FF FD 00 FE 03 00 01 31 42"),
        (Packet(1, 0x55, b"\x00\x06\x04\x26"), "FF FF FD 00 01 07 00 55 00 06 04 26 65 5D"),
        (Packet(1, 0x02, b"\x84\x00\x04\x00"), "FF FF FD 00 01 07 00 02 84 00 04 00 1D 15"),
        (Packet(1, 0x03, b"\x74\x00\x00\x02\x00\x00"), "FF FF FD 00 01 09 00 03 74 00 00 02 00 00 CA 89"),
    ],
)
def test_the_manuals_examples(packet, text):
    assert packet.encode() == bytes.fromhex(text)
    assert Parser().feed(bytes.fromhex(text)) == [packet]


@seeded
@given(st.lists(packets, max_size=4), st.integers(1, 40))
def test_packets_survive_any_cutting(sent, size):
    stream, parser = b"".join(packet.encode() for packet in sent), Parser()
    assert [packet for k in range(0, len(stream), size) for packet in parser.feed(stream[k : k + size])] == sent


@seeded
@given(awkward, packets, st.integers(0, 60), packets)
def test_a_packet_is_found_behind_noise_and_a_torn_one(noise, torn, cut, whole):
    stream = noise + torn.encode()[:-3][:cut] + whole.encode()
    assert Parser().feed(stream)[-1:] == [whole]


@seeded
@given(packets, st.integers(0, 10_000), packets)
def test_a_flipped_bit_loses_that_packet_alone(spoilt, bit, whole):
    data = bytearray(spoilt.encode())
    data[bit // 8 % len(data)] ^= 1 << bit % 8
    assert Parser().feed(bytes(data) + whole.encode()) == [whole]


@seeded
@given(st.lists(awkward | st.binary(min_size=600, max_size=900), max_size=6))
def test_noise_is_not_hoarded(chunks):
    parser = Parser()
    for chunk in chunks:
        parser.feed(chunk)
        assert len(parser.pending) < MAX_LENGTH + 7


@seeded
@given(st.integers(0, 252), awkward.filter(lambda data: b"\xff\xfd\xfd" not in data))  # The SDK can misread those.
def test_the_sdk_reads_a_stuffed_status_packet(device, data):
    stream = bytearray(Packet(device, STATUS, b"\x00" + data).encode())

    class Port:
        def readPort(self, length):
            taken, stream[:length] = bytes(stream[:length]), b""
            return taken

        def isPacketTimeout(self):
            return True

    read, result, error = sdk.Protocol2PacketHandler().readRx(Port(), device, len(data))
    assert (bytes(read), result, error) == (data, sdk.COMM_SUCCESS, 0)
