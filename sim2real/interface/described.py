"""What another trainer's policy is for, as its metadata says or the manifest beside it.

The Microduck's own trainer, pollen-robotics/microduck_rl, names its task, as in `Mjlab-SitStand-Flat-MicroDuck`.
"""

import re
from collections.abc import Mapping
from typing import Any

from sim2real.interface.daemon import shipped_daemons
from sim2real.interface.role import ENCODINGS, TIMED, Role

NORMALIZATION_KEY = "observation_normalization"
# By the first word of a task's id: the role, with the onboard daemon's times for it, and our name for the task.
TASK_IDS = {
    "velocity": (Role(), "velocity"),
    "velstand": (Role(gets_up=True), "velocity"),
    "standup": (Role("stand", gets_up=True), "standup"),
    "sitstand": (Role("sitstand"), "sitstand"),
    "groundpick": (Role("ground_pick", 4.0), "ground_pick"),
    "ballkick": (Role("skill", 0.5), "ball_kick"),
    "ballkickleft": (Role("skill", 0.5), "ball_kick"),
    "roulade": (Role("skill", 1.0), "roulade"),
}
IDENTITY = "1,0,0,0,1,0,0,0,1"


def from_manifest(manifest: Mapping[str, Any]) -> dict[str, str]:
    """Metadata that says what a daemon's manifest does."""
    training, robot, command = (_object(manifest.get(key)) for key in ("training", "robot", "command"))
    slots = {encoding: slot for slot, encoding in ENCODINGS.items() if encoding != "constant"}
    slot = slots.get(str(command.get("encoding"))) or ("skill" if manifest.get("kind") == "episodic" else None)
    values = {
        "task_id": training.get("task_id"),
        "robot_model": robot.get("model"),
        "role": slot or (manifest.get("slot") if manifest.get("slot") in ("walk", "stand") else None),
        "duration_s": command.get("period_s") or manifest.get("duration_s"),
    }
    return {key: str(value) for key, value in values.items() if value is not None}


def with_daemons_contract(metadata: Mapping[str, str]) -> dict[str, str]:
    """A policy that says that it is for a robot with a daemon takes its readings as that daemon gives them."""
    words = {*_words(metadata), metadata.get("robot_model")}
    for name, daemon in shipped_daemons().items():
        if name in words:
            axes = {"root_axes": IDENTITY} | ({} if "imu_site" in metadata else {"imu_axes": IDENTITY})
            return {"daemon_hz": repr(daemon.control_hz), NORMALIZATION_KEY: "inside", **axes, **metadata}
    return dict(metadata)


def read_role(metadata: Mapping[str, str]) -> tuple[Role | None, str]:
    """The role, if that is said, and the name of the task. It raises `ValueError`."""
    word = next(iter(_words(metadata)), "")
    role, task = TASK_IDS.get(word, (None, word))
    if slot := metadata.get("role", "").lower():
        known = role if role and role.slot == slot else None
        duration = metadata.get("duration_s", known.duration_s if known else None) if slot in TIMED else None
        role = Role(slot, None if duration is None else float(duration), bool(known and known.gets_up))
        task = task if known or (slot == "skill" and task) else slot
    return role, "velocity" if role is None or role.slot == "walk" else task


def normalizes(metadata: Mapping[str, str]) -> bool | None:
    """Whether the graph takes raw observations; None if that is not said. mjlab's exporter, which writes `run_path`,
    always puts the normalization inside. It raises `ValueError`.
    """
    said = metadata.get(NORMALIZATION_KEY, "").lower()
    if said not in ("", "inside", "none"):
        raise ValueError(f"{NORMALIZATION_KEY} must be inside or none: no other normalizer can be applied")
    return True if said or "run_path" in metadata else None


def _words(metadata: Mapping[str, str]) -> list[str]:
    words = re.findall(r"[a-z0-9]+", metadata.get("task_id", "").lower())
    return [word for word in words if word not in ("mjlab", "isaac")]


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
