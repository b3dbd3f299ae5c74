"""What an onboard daemon accepts, and how it must be set for a policy.

The daemon checks a file's tensors but never reads its metadata: the joints, their order and the home pose are built in.
A policy that differs in those would load and then throw the robot over, so it is refused here too.
"""

from typing import Any

import numpy as np

from sim2real.actuators import ActuatorConfig
from sim2real.interface import Layout
from sim2real.interface.commands import standard_sources
from sim2real.interface.daemon import Daemon, default_daemon, shipped_daemons
from sim2real.runtime import Policy

HOME_TOLERANCE = 1e-3  # mjlab's metadata has three decimals [rad].


def daemon_of(policy: Policy) -> Daemon:
    """The daemon that its robot's profile names, or else the one that is shipped."""
    robot = policy.training.get("robot")
    return shipped_daemons().get(str(robot.get("daemon")) if isinstance(robot, dict) else "", default_daemon())


def objection(policy: Policy, servos: ActuatorConfig) -> str | None:
    """Why the daemon would refuse the policy, or not run it as on these `servos`; None if it would do neither."""
    interface, daemon = policy.interface, daemon_of(policy)
    home, head, rate = daemon.home, daemon.head_joints, daemon.control_hz
    layout = Layout.standard(len(home), len(head))
    if policy.adapter and policy.adapter.work:
        return policy.adapter.work
    if len(interface.joints) != len(home):
        return f"it has {len(interface.joints)} actions, not {len(home)}"
    if interface.layout.size != layout.size:
        return f"it has {interface.layout.size} inputs, not {layout.size}"
    if policy.input_name != "obs":
        return f"its input is named {policy.input_name!r}, not 'obs'"
    for k, (joint, angle, expected) in enumerate(zip(interface.joints, interface.home, home, strict=True)):
        if joint != expected:
            return f"its joint {k} is '{joint}', not '{expected}'"
        if abs(angle - home[joint]) > HOME_TOLERANCE:
            return f"its home for '{joint}' is {angle:.4g} rad, not {home[joint]:g}"
    if interface.layout != layout or list(interface.head_joints) != head:
        return f"it does not observe {', '.join(layout.slices)} in that order, with the head's as {', '.join(head)}"
    if len(set(interface.action_scales)) > 1 or interface.action_scales[0] <= 0:
        return "its joints do not share one positive action scale"
    if interface.role.slot == "sitstand" and interface.action_scales[0] != 1:
        return f"its action scale is {interface.action_scales[0]:g}, and the daemon always sits and rises at 1"
    if abs(interface.control_dt * rate - 1) > 1e-6:
        return f"it runs at {1 / interface.control_dt:g} Hz, not {rate:g}"
    if interface.daemon is None:
        return "its robot's profile has no daemon"
    if interface.sources != standard_sources(interface.role) or interface.term_settings:
        return "its inputs are not filled as the daemon fills them"
    if firmware_gain(policy, servos) is None:
        return (
            "its servos are not simulated at one firmware gain, and the daemon gives them all the same. "
            "To judge it so, add actuator=bam_backlash actuator.kp=GAIN actuator.joints={}"
        )
    return None


def firmware_gain(policy: Policy, servos: ActuatorConfig) -> float | None:
    """The one that all the policy's servos share, if they do."""
    gains = {
        joint.firmware_kp for joint in servos.declare([*policy.interface.joints, *policy.training.get("held", ())])
    }
    return gains.pop() if len(gains) == 1 else None


def warms_up(policy: Policy) -> bool:
    """Whether its first outputs are finite, on zeros and for a robot at rest and upright."""
    layout = policy.interface.layout
    obs, memory = np.zeros((2, layout.size)), policy.new_memory(2)
    layout.pack(dict.fromkeys(layout.slices, 0.0) | {"projected_gravity": (0.0, 0.0, -1.0)}, obs[1])
    return bool(np.isfinite(policy(obs, memory)).all() and np.isfinite(memory).all())


def action_scale(policy: Policy, chain_name: str) -> float:
    """What the daemon must multiply the actions by to act as that chain does."""
    share = 1.0 if chain_name == "raw" else daemon_of(policy).filters.scale_for(policy.interface.role)
    return round(share * policy.interface.action_scales[0], 12)


def settings(policy: Policy, name: str, chain_name: str, gain: float) -> dict[str, Any]:
    """The `[policy]` section of robotd.toml that makes the daemon act as that chain does, at a firmware gain."""
    role, scale = policy.interface.role, action_scale(policy, chain_name)
    by_slot: dict[str, dict[str, Any]] = {
        "walk": {"action_scale": scale},
        "stand": {"standing_action_scale": scale, "standing_gain_ratio": 1.0},
        "sitstand": {},
        "ground_pick": {"ground_pick_action_scale": scale, "ground_pick_period": role.duration_s},
        "skill": {
            "skill": {"name": name, "duration": role.duration_s, "params": {"action_scale": scale, "gain_ratio": 1.0}}
        },
    }
    values = by_slot[role.slot]
    if chain_name == "raw":
        values |= {"head_lowpass": 1.0, "legs_lowpass": 1.0, "voltage_adapt": False}
    else:
        filters = daemon_of(policy).filters
        values |= {
            "head_lowpass": filters.head_lowpass,
            "legs_lowpass": filters.legs_lowpass,
            "voltage_adapt": True,
            "nominal_voltage": filters.voltage,
        }
    return values | {"gain": round(gain)}
