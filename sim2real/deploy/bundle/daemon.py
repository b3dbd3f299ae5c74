"""What the Microduck's onboard daemon accepts, and how it must be set for a policy.

The daemon checks a file's tensors but never reads its metadata: the joints, their order and the home pose are built in.
A policy that differs in those would load and then throw the robot over, so it is refused here too.
"""

from functools import cache
from typing import Any

import numpy as np

from sim2real.evaluate.scorecard import trained_on
from sim2real.files import read_json
from sim2real.interface import Layout, chain
from sim2real.runtime import Policy
from sim2real.settings import asset

HOME_TOLERANCE = 1e-3  # mjlab's metadata has three decimals [rad].


@cache
def contract() -> dict[str, Any]:
    """The daemon's `robot`, its `home` pose in its joint order, and its `head_joints`."""
    return read_json(asset("robots", "microduck", "daemon.json"))


def objection(policy: Policy) -> str | None:
    """Why the daemon would refuse the policy or run it wrongly; None if it would do neither."""
    interface, home, head = policy.interface, contract()["home"], contract()["head_joints"]
    layout, rate = Layout.standard(len(home), len(head)), contract()["robot"]["control_hz"]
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
    if policy.scaling:
        return "its inputs must be scaled or clipped outside its graph"
    if len(set(interface.action_scales)) > 1 or interface.action_scales[0] <= 0:
        return "its joints do not share one positive action scale"
    if interface.role.slot == "sitstand" and interface.action_scales[0] != 1:
        return f"its action scale is {interface.action_scales[0]:g}, and the daemon always sits and rises at 1"
    if abs(interface.control_dt * rate - 1) > 1e-6:
        return f"it runs at {1 / interface.control_dt:g} Hz, not {rate}"
    return None


def warms_up(policy: Policy) -> bool:
    """Whether its first outputs are finite, on zeros and for a robot at rest and upright."""
    layout = policy.interface.layout
    obs, memory = np.zeros((2, layout.size)), policy.new_memory(2)
    layout.pack(dict.fromkeys(layout.slices, 0.0) | {"projected_gravity": (0.0, 0.0, -1.0)}, obs[1])
    return bool(np.isfinite(policy(obs, memory)).all() and np.isfinite(memory).all())


def trained_chains(policy: Policy) -> list[str]:
    """The action chains that it trained on, the daemon's first. Other trainers hand actions on raw."""
    share = trained_on(policy).daemon_share
    return ["daemon"] * (share > 0) + ["raw"] * (share < 1)


def action_scale(policy: Policy, chain_name: str) -> float:
    """What the daemon must multiply the actions by to act as that chain does."""
    share = 1.0 if chain_name == "raw" else chain.daemon_action_scale(policy.interface.role)
    return round(share * policy.interface.action_scales[0], 12)


def settings(policy: Policy, name: str, chain_name: str, gain: float | None) -> dict[str, Any]:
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
        values |= {
            "head_lowpass": chain.DAEMON_HEAD_LOWPASS,
            "legs_lowpass": chain.DAEMON_LEGS_LOWPASS,
            "voltage_adapt": True,
            "nominal_voltage": chain.DAEMON_VOLTAGE,
        }
    return values if gain is None else values | {"gain": round(gain)}
