"""Everything needed to run a policy, as it is written into the ONNX file."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from sim2real.errors import InputError
from sim2real.files import check_version, parse_json
from sim2real.interface.layout import Layout

METADATA_KEY = "sim2real"
METADATA_VERSION = 1


@dataclass(frozen=True)
class PolicyInterface:
    """A policy reads `layout` every `control_dt`; its servo targets are home + action_scale * actions."""

    joints: tuple[str, ...]
    home: tuple[float, ...]  # [rad]
    head_joints: tuple[str, ...]  # in the order of the head command
    layout: Layout
    action_scale: float  # [rad]
    control_dt: float  # [s]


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
    """The interface, and what the policy was trained on."""
    if METADATA_KEY not in metadata:
        raise InputError(f"{source} does not say how it is to be run. Export it with `sim2real export`.")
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
        )
        _check(interface)
        return interface, dict(ours["training"])
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The metadata of {source} is damaged ({error!r}). Export it again.") from None


def _check(interface: PolicyInterface) -> None:
    standard = Layout.standard(len(interface.joints), len(interface.head_joints))
    if len(interface.home) != len(interface.joints) or not set(interface.head_joints) <= set(interface.joints):
        raise ValueError("the joints, the head joints and the home pose do not match")
    if not set(interface.layout.blocks) <= set(standard.blocks):
        raise ValueError("an observation block is unknown or has the wrong size")
    if not all(map(math.isfinite, (*interface.home, interface.action_scale))) or not 0 < interface.control_dt <= 1:
        raise ValueError("a number is out of range")
