"""Our framing against the makers' manuals and SDKs."""

from types import SimpleNamespace

import dynamixel_sdk as sdk
import pytest
import scservo_sdk as scs
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real.deploy.hardware.bus import Bus
from sim2real.deploy.hardware.dynamixel import DYNAMIXEL
from sim2real.deploy.hardware.feetech import FEETECH
from sim2real.deploy.hardware.packets import Packet, Parser
from sim2real.deploy.hardware.port import NoAnswer

P2, SCS = DYNAMIXEL.protocol, FEETECH.protocol
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
pieces = st.sampled_from([b"\xff", b"\xfd", b"\xff\xff\xfd", P2.header]) | st.binary(max_size=4)
awkward = st.lists(pieces, max_size=12).map(b"".join)
packets = st.builds(Packet, st.integers(0, 252), st.integers(1, 0x93), awkward)
protocols = st.sampled_from([P2, SCS])


@pytest.mark.parametrize(
    ("protocol", "packet", "text"),
    [  # The examples of ROBOTIS's e-Manual, Protocol 2.0, and of Feetech's FT-SCS protocol.
        (P2, Packet(1, 0x01), "FF FF FD 00 01 03 00 01 19 4E"),
        (P2, Packet(0xFE, 0x01), "FF FF FD 00 FE 03 00 01 31 42"),
        (P2, Packet(1, 0x55, b"\x00\x06\x04\x26"), "FF FF FD 00 01 07 00 55 00 06 04 26 65 5D"),
        (P2, Packet(1, 0x02, b"\x84\x00\x04\x00"), "FF FF FD 00 01 07 00 02 84 00 04 00 1D 15"),
        (P2, Packet(1, 0x03, b"\x74\x00\x00\x02\x00\x00"), "FF FF FD 00 01 09 00 03 74 00 00 02 00 00 CA 89"),
        (SCS, Packet(1, 0x01), "FF FF 01 02 01 FB"),
        (SCS, Packet(1, 0x02, b"\x38\x02"), "FF FF 01 04 02 38 02 BE"),
        (SCS, Packet(1, 0x00, b"\x18\x05"), "FF FF 01 04 00 18 05 DD"),
        (SCS, Packet(0xFE, 0x82, b"\x38\x08\x01\x02"), "FF FF FE 06 82 38 08 01 02 36"),
    ],
)
def test_the_manuals_examples(protocol, packet, text):
    assert protocol.encode(packet) == bytes.fromhex(text)
    assert Parser(protocol).feed(bytes.fromhex(text)) == [packet]


@seeded
@given(protocols, st.lists(packets, max_size=4), st.integers(1, 40))
def test_packets_survive_any_cutting(protocol, sent, size):
    stream, parser = b"".join(map(protocol.encode, sent)), Parser(protocol)
    assert [packet for k in range(0, len(stream), size) for packet in parser.feed(stream[k : k + size])] == sent


@seeded
@given(awkward, packets, st.integers(0, 60), packets)
def test_a_packet_is_found_behind_noise_and_a_torn_one(noise, torn, cut, whole):
    assert Parser(P2).feed(noise + P2.encode(torn)[:-3][:cut] + P2.encode(whole))[-1:] == [whole]


@seeded
@given(packets, st.integers(0, 10_000), packets)
def test_a_flipped_bit_loses_that_packet_alone(spoilt, bit, whole):
    data = bytearray(P2.encode(spoilt))
    data[bit // 8 % len(data)] ^= 1 << bit % 8
    assert Parser(P2).feed(bytes(data) + P2.encode(whole)) == [whole]


@seeded
@given(protocols, st.lists(awkward | st.binary(min_size=600, max_size=900), max_size=6))
def test_noise_is_not_hoarded(protocol, chunks):
    parser = Parser(protocol)
    for chunk in chunks:
        parser.feed(chunk)
        assert len(parser.pending) < protocol.max_length + 7


class SdkPort:
    """Keeps what an SDK sends, and gives it `stream` to read."""

    is_using = False

    def __init__(self, stream=b""):
        self.stream, self.sent = stream, b""

    def readPort(self, length):
        taken, self.stream = self.stream[:length], self.stream[length:]
        return taken

    def writePort(self, packet):
        self.sent += bytes(packet)
        return len(packet)

    def isPacketTimeout(self):
        return True

    def clearPort(self, *_):
        pass

    setPacketTimeout = clearPort


@seeded
@given(st.integers(0, 252), awkward.filter(lambda data: b"\xff\xfd\xfd" not in data))  # ROBOTIS's can misread those.
def test_the_sdks_read_our_answers(device, data):
    port = SdkPort(P2.encode(P2.status(device, 0, data)))
    read, result, error = sdk.Protocol2PacketHandler().readRx(port, device, len(data))
    assert (bytes(read), result, error) == (data, sdk.COMM_SUCCESS, 0)
    read, result, error = scs.sms_sts(SdkPort(SCS.encode(SCS.status(device, 4, data)))).readRx(device, len(data))
    assert (bytes(read), result, error) == (data, scs.COMM_SUCCESS, scs.ERRBIT_OVERHEAT)


@seeded
@given(st.dictionaries(st.integers(0, 252), st.integers(-32767, 32767) | st.just(-513), min_size=1, max_size=20))
def test_our_requests_are_byte_for_byte_the_sdks(goals):
    def ours(family):
        sent = bytearray()
        bus = Bus(SimpleNamespace(send=sent.extend, receive=lambda _: b"", timeout=1, baud_rate=57_600), family)
        bus.write(list(goals), "goal_position", list(goals.values()))
        with pytest.raises(NoAnswer):
            bus.read(list(goals), ["present_position", "present_velocity"])
        return bytes(sent)

    port, handler = SdkPort(), sdk.PacketHandler(2.0)
    write, read = sdk.GroupSyncWrite(port, handler, 116, 4), sdk.GroupSyncRead(port, handler, 128, 8)
    for device, goal in goals.items():
        write.addParam(device, list(goal.to_bytes(4, "little", signed=True))), read.addParam(device)
    write.txPacket(), read.txPacket()
    assert ours(DYNAMIXEL) == port.sent

    sts = scs.sms_sts(port := SdkPort())
    write = scs.GroupSyncWrite(sts, scs.SMS_STS_GOAL_POSITION_L, 2)
    read = scs.GroupSyncRead(sts, scs.SMS_STS_PRESENT_POSITION_L, 4)
    for device, goal in goals.items():
        word = sts.scs_toscs(goal, 15)
        write.addParam(device, [sts.scs_lobyte(word), sts.scs_hibyte(word)]), read.addParam(device)
    write.txPacket(), read.txPacket()
    assert ours(FEETECH) == port.sent


@pytest.mark.parametrize(("name", "bit"), [("present_position", 15), ("present_velocity", 15), ("present_pwm", 10)])
def test_feetechs_signs_are_the_sdks(name, bit):
    register, sts = FEETECH.registers[name], scs.sms_sts(None)
    for word in (0, 5, 1000, 1 << bit | 5, 1 << bit | 1000):
        assert register.decode(word.to_bytes(2, "little"), register.address) == sts.scs_tohost(word, bit)
