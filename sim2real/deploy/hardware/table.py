"""What a family of servos declares: its control table, its models, and what it can do.

A register that does the same job in every family has one name, which is ROBOTIS's.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from sim2real.deploy.hardware.packets import Protocol

COUNTS_PER_TURN = 4096
RADIANS_PER_COUNT = 2 * math.pi / COUNTS_PER_TURN
VOLTAGE_UNIT = 0.1  # [V]
INPUT_VOLTAGE, OVERHEATING, OVERLOAD = 0x01, 0x04, 0x20  # bits of `hardware_error_status` and `shutdown`

Values = Mapping[str, np.ndarray]  # registers by name, each with an entry for each servo


@dataclass(frozen=True)
class Register:
    """Values are little-endian. A negative one is in two's complement if `signed`, or has `sign_bit` set."""

    address: int
    size: int  # [bytes]
    initial: int = 0
    limits: tuple[int, int] | None = None  # of what may be written; None if it is read-only
    signed: bool = False
    sign_bit: int | None = None

    @property
    def end(self) -> int:
        return self.address + self.size

    def encode(self, value: int) -> bytes:
        if self.sign_bit is not None and value < 0:
            value = -value | 1 << self.sign_bit
        return int(value).to_bytes(self.size, "little", signed=self.signed)

    def decode(self, data: bytes | bytearray, start: int = 0) -> int:
        """Its value in `data`, which begins at the address `start`."""
        value = int.from_bytes(data[self.address - start : self.end - start], "little", signed=self.signed)
        return value if self.sign_bit is None or not value >> self.sign_bit & 1 else (1 << self.sign_bit) - value


@dataclass(frozen=True)
class Model:
    title: str  # the maker's name for it
    names: tuple[str, ...]  # those of its servo fits; bench logs get the first
    current_unit: float | None = None  # [A], if it senses its current
    current_limit: int | None = None  # the factory's setting, if it has that register


class Family:
    """Servos that share a protocol and a control table.

    Attributes:
        tool: The maker's program for changing stored settings.
        first_ram_address: What lies below it is stored.
        baud_rates: By the value of `baud_rate`.
        models: By `model_number`.
        position_mode, full_pwm: The values of `operating_mode` and `pwm_limit` that the simulated servo has.
        errors: The bits of `hardware_error_status`.
        state: The registers to read in each tick.
        health: Groups of registers to read now and then, in turn.
        geometry: Stored settings that move a joint's zero or reverse it.
        has_watchdog: Whether a servo stops by itself once it hears nothing.
        stall_duty: The share of full PWM from which a joint that does not move is stalled.
        bench_gains: The position gains at which to record a servo.
    """

    name: str
    tool: str
    protocol: Protocol
    registers: Mapping[str, Register]
    first_ram_address: int
    baud_rates: tuple[int, ...]
    max_id: int
    models: Mapping[int, Model]
    position_mode: int
    full_pwm: int
    errors: Mapping[int, str]
    state: tuple[str, ...]
    health: tuple[tuple[str, ...], ...]
    geometry: tuple[str, ...]
    has_watchdog: bool
    stall_duty: float
    bench_gains: tuple[int, ...]

    @property
    def stored(self) -> dict[str, tuple[int, int]]:
        """The stored settings that can be changed, with their limits."""
        return {name: r.limits for name, r in self.registers.items() if r.limits and r.address < self.first_ram_address}

    @property
    def max_gain(self) -> int:
        return (self.registers["position_p_gain"].limits or (0, 0))[1]

    def span(self, names: Sequence[str]) -> tuple[int, int]:
        """The address and the size of the block that holds these registers."""
        start = min(self.registers[name].address for name in names)
        return start, max(self.registers[name].end for name in names) - start

    def model(self, number: int) -> Model:
        """A bus map may accept a model that is not listed here."""
        return self.models.get(number) or Model(f"model {number}", ())

    def as_simulated(self, settings: Values) -> dict[str, npt.ArrayLike]:
        """What to write, in order, for a plain P controller that follows each goal at once. None of it is stored."""
        raise NotImplementedError

    def speed_unit(self, settings: Values) -> np.ndarray | float:
        """Of `present_velocity` [rad/s]."""
        raise NotImplementedError

    def effort(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """The share of full PWM, and the current in the model's unit. Both are positive towards rising counts."""
        return values["present_pwm"] / self.full_pwm, values["present_current"]

    def overload(self, settings: Values) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The share of full PWM, and the time at it [s], from which the servo protects itself."""
        return math.inf, math.inf
