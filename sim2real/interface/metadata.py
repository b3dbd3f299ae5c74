"""Everything needed to run a policy, as it is written into the ONNX file."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from sim2real.errors import InputError
from sim2real.files import check_version, parse_json
from sim2real.interface.layout import Layout
from sim2real.interface.role import Role

METADATA_KEY = "sim2real"
METADATA_VERSION = 1


@dataclass(frozen=True)
class PolicyInterface:
    """A policy reads `layout` every `control_dt`; its servo targets are home + action_scale * actions."""

    joints: tuple[str, ...]
    home: tuple[float, ...]  # [rad]
    head_joints: tuple[str, ...]  # in the order of the head command
    layout: Layout
    action_scale: float | tuple[float, ...]  # for all joints, or for each [rad]
    control_dt: float  # [s]
    role: Role = field(default_factory=Role)

    @property
    def action_scales(self) -> tuple[float, ...]:
        """`action_scale` for each joint."""
        scale = self.action_scale
        return scale if isinstance(scale, tuple) else (scale,) * len(self.joints)


def write_metadata(interface: PolicyInterface, training: Mapping[str, Any]) -> dict[str, str]:
    """The ONNX metadata: ours as JSON, and the same facts under mjlab's keys. No number is rounded."""
    ours = {"format_version": METADATA_VERSION, "interface": asdict(interface), "training": training}
    return {
        METADATA_KEY: json.dumps(ours, allow_nan=False),
        "joint_names": ",".join(interface.joints),
        "default_joint_pos": ",".join(map(repr, interface.home)),
        "observation_names": ",".join(interface.layout.slices),
        "action_scale": repr(interface.action_scale),
    }


def read_metadata(metadata: Mapping[str, str], source: str) -> tuple[PolicyInterface, dict[str, Any]]:
    """The interface of a policy that has `METADATA_KEY`, and what it was trained on."""
    ours = parse_json(metadata[METADATA_KEY], f"The metadata of {source}")
    check_version(ours.get("format_version"), METADATA_VERSION, source)
    try:
        values = ours["interface"]
        interface = PolicyInterface(
            joints=tuple(map(str, values["joints"])),
            home=tuple(map(float, values["home"])),
            head_joints=tuple(map(str, values["head_joints"])),
            layout=Layout(tuple((str(name), int(size)) for name, size in values["layout"]["blocks"])),
            action_scale=float(values["action_scale"]),
            control_dt=float(values["control_dt"]),
            role=Role(**values.get("role", {})),
        )
        check_interface(interface)
        return interface, dict(ours["training"])
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The metadata of {source} is damaged ({error!r}). Export it again.") from None


def check_interface(interface: PolicyInterface) -> None:
    """Raise `ValueError` if the parts of an interface that was read from a file do not fit together."""
    joints, layout = interface.joints, interface.layout
    if not joints or len(set(joints)) < len(joints) or not all(name and name.isprintable() for name in joints):
        raise ValueError("a joint's name is missing, repeated or not text")
    if len(interface.home) != len(joints) or not set(interface.head_joints) <= set(joints):
        raise ValueError("the joints, the head joints and the home pose do not match")
    if len(interface.action_scales) != len(joints):
        raise ValueError("there must be one action scale, or one for each joint")
    standard = Layout.standard(len(joints), len(interface.head_joints))
    if not set(layout.blocks) <= set(standard.blocks) or len(layout.slices) < len(layout.blocks):
        raise ValueError("an observation block is unknown, repeated or has the wrong size")
    if not all(map(math.isfinite, (*interface.home, *interface.action_scales))) or not 0 < interface.control_dt <= 1:
        raise ValueError("a number is out of range")
