"""Everything needed to run a policy, as it is written into the ONNX file."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from sim2real.errors import InputError
from sim2real.files import check_version, parse_json
from sim2real.interface.commands import SOURCES, Source, standard_sources
from sim2real.interface.daemon import Filters, default_daemon
from sim2real.interface.layout import Layout
from sim2real.interface.limits import LIMITS_KEY, Limits
from sim2real.interface.record import upgraded_record
from sim2real.interface.role import Role
from sim2real.registry import OBSERVATIONS, needs_plugin

METADATA_KEY = "sim2real"
METADATA_VERSION = 2


@dataclass(frozen=True)
class PolicyInterface:
    """A policy reads `layout` every `control_dt`; its servo targets are home + action_scale * actions.

    Attributes:
        daemon: The filters of the onboard daemon that its robot has; None if it has none.
        sources: For each command block, what fills it on a robot. By default, what is usual for its role.
        term_settings: Those of the observation terms that have any.
        limits: Those of its targets. None if its file is older than they are, and its robot is not known yet.
    """

    joints: tuple[str, ...]
    home: tuple[float, ...]  # [rad]
    head_joints: tuple[str, ...]  # in the order of the head command
    layout: Layout
    action_scale: float | tuple[float, ...]  # for all joints, or for each [rad]
    control_dt: float  # [s]
    role: Role = field(default_factory=Role)
    daemon: Filters | None = None
    sources: Mapping[str, Source] = field(default_factory=dict, hash=False)
    term_settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)
    limits: Limits | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "sources", standard_sources(self.role) | dict(self.sources))

    @property
    def chains(self) -> tuple[str, ...]:
        """The action chains that its robot has."""
        return ("raw", "daemon") if self.daemon else ("raw",)

    @property
    def action_scales(self) -> tuple[float, ...]:
        """`action_scale` for each joint."""
        scale = self.action_scale
        return scale if isinstance(scale, tuple) else (scale,) * len(self.joints)

    @property
    def target_bounds(self) -> np.ndarray:
        """The lowest and the highest targets [rad], (2, joints)."""
        return (self.limits or Limits({})).of(self.joints, self.home)

    @property
    def action_bounds(self) -> np.ndarray:
        """The lowest and the highest actions, (2, joints): those that reach `target_bounds` on the raw chain."""
        scales = np.array(self.action_scales)
        return np.sort((self.target_bounds - self.home) / np.where(scales, scales, 1.0), axis=0)


def write_metadata(interface: PolicyInterface, training: Mapping[str, Any]) -> dict[str, str]:
    """The ONNX metadata: ours as JSON, and the same facts under mjlab's keys. No number is rounded."""
    values = asdict(interface)
    del values["limits"]  # They have a key of their own, which another trainer's file can be given too.
    ours = {"format_version": METADATA_VERSION, "interface": values, "training": training}
    return {
        METADATA_KEY: json.dumps(ours, allow_nan=False),
        "joint_names": ",".join(interface.joints),
        "default_joint_pos": ",".join(map(repr, interface.home)),
        "observation_names": ",".join(interface.layout.slices),
        "action_scale": repr(interface.action_scale),
        **(interface.limits.metadata() if interface.limits else {}),
    }


def read_metadata(metadata: Mapping[str, str], source: str) -> tuple[PolicyInterface, dict[str, Any]]:
    """The interface of a policy that has `METADATA_KEY`, and what it was trained on."""
    ours = parse_json(metadata[METADATA_KEY], f"The metadata of {source}")
    check_version(ours.get("format_version"), METADATA_VERSION, source)
    try:
        values, training = ours["interface"], upgraded_record(dict(ours["training"]))
        if ours["format_version"] == 1:  # Every robot had the one daemon.
            values = values | {"daemon": asdict(default_daemon().filters), "sources": {}, "term_settings": {}}
        interface = PolicyInterface(
            joints=tuple(map(str, values["joints"])),
            home=tuple(map(float, values["home"])),
            head_joints=tuple(map(str, values["head_joints"])),
            layout=Layout(tuple((str(name), int(size)) for name, size in values["layout"]["blocks"])),
            action_scale=float(values["action_scale"]),
            control_dt=float(values["control_dt"]),
            role=Role(**values.get("role", {})),
            daemon=values["daemon"] and Filters.parse(values["daemon"]),
            sources=dict(values["sources"]),
            term_settings={name: dict(settings) for name, settings in values["term_settings"].items()},
            limits=read_limits(metadata, source),
        )
        plugins = dict(training.get("plugins", {}).get("observations", {}))
        if not (lacking := [name for name in plugins if name not in OBSERVATIONS]):
            check_interface(interface)
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InputError(f"The metadata of {source} is damaged ({error!r}). Export it again.") from None
    if lacking:
        raise needs_plugin(source, f"observation '{lacking[0]}'", plugins[lacking[0]])
    return interface, training


def read_limits(metadata: Mapping[str, str], source: str) -> Limits | None:
    if LIMITS_KEY not in metadata:
        return None
    values = parse_json(metadata[LIMITS_KEY], f"The {LIMITS_KEY} of {source}")
    try:
        return Limits.parse(values)
    except (KeyError, TypeError, ValueError, OverflowError, AttributeError) as error:
        raise InputError(f"The {LIMITS_KEY} of {source} are damaged ({error!r}). Export it again.") from None


def check_interface(interface: PolicyInterface) -> None:
    """Raise `ValueError` if the parts of an interface that was read from a file do not fit together."""
    joints, layout = interface.joints, interface.layout
    if not joints or len(set(joints)) < len(joints) or not all(name and name.isprintable() for name in joints):
        raise ValueError("a joint's name is missing, repeated or not text")
    if len(interface.home) != len(joints) or not set(interface.head_joints) <= set(joints):
        raise ValueError("the joints, the head joints and the home pose do not match")
    if len(interface.action_scales) != len(joints):
        raise ValueError("there must be one action scale, or one for each joint")
    sizes = {name: size for name, size in layout.blocks if name in interface.sources and size >= 0}
    sizes |= dict(Layout.standard(len(joints), len(interface.head_joints)).blocks)
    sizes |= {
        name: OBSERVATIONS[name].size(len(joints)) for name in layout.slices.keys() - sizes if name in OBSERVATIONS
    }
    if not set(layout.blocks) <= sizes.items() or len(layout.slices) < len(layout.blocks):
        raise ValueError("an observation block is unknown, repeated or has the wrong size")
    if not set(interface.sources.values()) <= set(SOURCES):
        raise ValueError("a command's source is unknown")
    if not all(map(math.isfinite, (*interface.home, *interface.action_scales))) or not 0 < interface.control_dt <= 1:
        raise ValueError("a number is out of range")
