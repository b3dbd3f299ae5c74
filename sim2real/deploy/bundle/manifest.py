"""`manifest.json`, in schema 2 of the onboard daemon."""

import hashlib
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sim2real import __version__
from sim2real.deploy.bundle import daemon
from sim2real.deploy.bundle.rise import with_rise
from sim2real.evaluate import EvalConfig
from sim2real.evaluate.scorecard import finite
from sim2real.files import write_json
from sim2real.interface import Role
from sim2real.runtime import Policy, timing
from sim2real.runtime.fitness import trained_chains

MANIFEST = "manifest.json"
SCHEMA_VERSION = 2
EXPORTER = "microduck-sim2real"


def manifest(
    policy: Policy, card: Mapping[str, Any], name: str | None = None, for_daemon: bool = True
) -> dict[str, Any]:
    """For a policy and its scorecard. One that the daemon must not run gets another `robot.model`, which it refuses."""
    interface, task = policy.interface, card["task"]
    conditions = EvalConfig.parse(card["conditions"])
    fit = getattr(conditions.actuator, "params", None)
    servo = fit and (fit.servo or fit.actuator)
    verdict = f"{'passed' if card['passed'] else 'FAILED'} its scorecard in simulation ({card['verdict']})"
    values: dict[str, Any] = {
        "schema_version": SCHEMA_VERSION,
        "model_api": 2 if policy.recurrent else 1,
        "obs_len": policy.num_inputs,
        "action_len": policy.num_actions,
        "robot": daemon.daemon_of(policy).robot | ({"servos": servo} if servo else {}),
        "name": name or policy.title,
        "description": f"A policy for the {task} task. It {verdict}.",
        "entry_pose": "standing",
        **_role_fields(interface.role),
    }
    gain = daemon.firmware_gain(policy, conditions.actuator)
    if not for_daemon or gain is None or daemon.objection(policy, conditions.actuator):
        model = "custom-" + re.sub(r"[^\w-]+", "-", Path(conditions.robot.path).stem)
        values["robot"] = {"model": model, "servos": servo, "control_hz": round(1 / interface.control_dt)}
    else:
        chains = trained_chains(policy)
        values["action_scale"] = daemon.action_scale(policy, chains[0])
        values["daemon_settings"] = {chain: daemon.settings(policy, values["name"], chain, gain) for chain in chains}
        if interface.role.slot != "skill":  # The daemon holds skills by name, beside its slots.
            values["slot"] = interface.role.slot
    provenance = {
        "task_id": task,
        "exporter": f"{EXPORTER} {__version__}",
        "exported": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "sha256": hashlib.sha256(policy.content).hexdigest(),
    }
    return values | {"training": finite(policy.training) | provenance, "eval": dict(card)}


def _role_fields(role: Role) -> dict[str, Any]:
    """Who ends the policy, when, and what the daemon puts into its twist block."""
    command = {"encoding": role.encoding, "idle": [0.0, 0.0, 0.0]}
    seconds = timing.move_seconds(role)
    match role.slot:
        case "sitstand":
            flag = {"slot": "twist.vx", "sit": 1.0, "stand": 0.0}
            return {"kind": "scripted", "ramp_s": timing.SIT_SECONDS, "unwind_s": seconds, "command": command | flag}
        case "ground_pick":
            phase = {"encoding": role.encoding, "period_s": role.duration_s, "end_phase": timing.PICK_END_PHASE}
            return {"kind": "episodic", "duration_s": seconds, "mode": "walk", "command": phase}
        case "skill":
            return {"kind": "episodic", "duration_s": seconds, "chain": False, "command": command}
    return {"kind": "perpetual", "gets_up": role.gets_up, "command": command}


def write_manifest(folder: Path, policy: Policy, card: Mapping[str, Any], conditions: EvalConfig) -> None:
    """Describe the `policy.onnx` in `folder`, unless it failed: a folder with a manifest looks fit for a robot."""
    if card["passed"] and not daemon.objection(policy, conditions.actuator):
        card = with_rise(card, policy, conditions)
    if card["passed"]:
        write_json(folder / MANIFEST, manifest(policy, card))
