"""What a policy sees: named blocks of numbers in a fixed order, and how they look in a mirror."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Mirror:
    """A left-right reflection: mirrored[i] = sign[i] * original[source[i]]."""

    source: tuple[int, ...]
    sign: tuple[float, ...]

    @classmethod
    def in_place(cls, *sign: float) -> "Mirror":
        """Values that keep their order."""
        return cls(tuple(range(len(sign))), sign)

    @classmethod
    def joined(cls, mirrors: Iterable["Mirror"]) -> "Mirror":
        source: list[int] = []
        sign: list[float] = []
        for mirror in mirrors:
            source += [len(sign) + i for i in mirror.source]
            sign += mirror.sign
        return cls(tuple(source), tuple(sign))


@dataclass(frozen=True)
class Layout:
    """The observation's blocks, as (name, size). Works alike on NumPy arrays and torch tensors."""

    blocks: tuple[tuple[str, int], ...]

    @classmethod
    def standard(cls, num_joints: int, num_head_joints: int) -> "Layout":
        """The usual observation terms and command blocks, in the order that an onboard daemon takes them."""
        return cls(
            (
                ("base_ang_vel", 3),  # [rad/s], trunk frame: x forward, y left, z up
                ("projected_gravity", 3),  # unit vector, trunk frame; upright is (0, 0, -1)
                ("joint_pos", num_joints),  # [rad] from home
                ("joint_vel", num_joints),  # [rad/s]
                ("actions", num_joints),  # the last output, before any scale or filter
                ("twist", 3),  # commanded vx, vy [m/s] and yaw rate [rad/s]
                ("head_command", num_head_joints),  # [rad] from home
                ("body_command", 6),  # x, y, z [m], roll, pitch, yaw [rad] from the stance
            )
        )

    @property
    def size(self) -> int:
        return sum(size for _, size in self.blocks)

    @cached_property
    def slices(self) -> dict[str, slice]:
        slices, start = {}, 0
        for name, size in self.blocks:
            slices[name] = slice(start, start + size)
            start += size
        return slices

    def pack(self, values: Mapping[str, Any], out: Any) -> Any:
        """Write every block of `values` into `out`, (..., size), and return it."""
        for name, where in self.slices.items():
            out[..., where] = values[name]
        return out
