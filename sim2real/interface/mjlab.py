"""The interface of a policy from another trainer, out of the metadata that mjlab writes into its ONNX files.

That metadata is lists of names and numbers joined by commas. It gives no sizes and no control rate, so the sizes follow
from the joints and the width of the input, and the rate is taken to be mjlab's usual 50 Hz.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from sim2real.errors import InputError
from sim2real.interface.daemon import fitting_daemon, shipped_daemons
from sim2real.interface.layout import Layout
from sim2real.interface.metadata import PolicyInterface, check_interface

KEYS = ("joint_names", "default_joint_pos", "observation_names", "action_scale")
MJLAB_DT = 0.02  # [s]
HEAD_WORDS = ("neck", "head")  # A joint with one of these in its name takes the head command.
COMMANDS = ("twist", "head_command", "body_command")
SYNONYMS = {
    "command": "twist",
    "velocity_commands": "twist",
    "head_pose": "head_command",
    "body_pose": "body_command",
    "last_action": "actions",
}


@dataclass(frozen=True)
class Scaling:
    """What the trainer did to an observation before its network saw it: clip, then scale. Each is (inputs,)."""

    low: np.ndarray
    high: np.ndarray
    scale: np.ndarray

    def __call__(self, obs: np.ndarray) -> np.ndarray:
        return np.asarray(np.clip(obs, self.low, self.high) * self.scale)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.strip("[] ").split(",")]


def _lengths(metadata: Mapping[str, str]) -> list[str]:
    """The whole part of each term's history length, which mjlab writes with decimals."""
    return [item.partition(".")[0] for item in _items(metadata.get("observation_terms_history_length", "0"))]


def read_mjlab_metadata(metadata: Mapping[str, str], num_inputs: int, source: str) -> PolicyInterface:
    if missing := [key for key in KEYS if key not in metadata]:
        raise InputError(
            f"{source} does not say how it is to be run: its metadata has no {', '.join(missing)}. "
            "Export it with its metadata, as mjlab and `sim2real export` do."
        )
    names, home, terms, scale = (_items(metadata[key]) for key in KEYS)
    if any(length not in ("0", "1") for length in _lengths(metadata)):
        raise InputError(f"{source} observes a history of its terms. Use a policy that has none, or an LSTM.")
    servos = [k for k, name in enumerate(names) if not name.startswith("passive_")]
    joints = tuple(names[k] for k in servos)
    head_joints = tuple(joint for joint in joints if any(word in joint.lower() for word in HEAD_WORDS))
    layout = _layout(terms, Layout.standard(len(joints), len(head_joints)), num_inputs, source)
    try:
        angles = tuple(float(home[k]) for k in servos) if len(home) == len(names) else tuple(map(float, home))
        scales = tuple(map(float, scale))
        daemon = fitting_daemon(joints, MJLAB_DT)
        filters = shipped_daemons()[daemon].filters if daemon else None
        action_scale = scales[0] if len(scales) == 1 else scales
        interface = PolicyInterface(joints, angles, head_joints, layout, action_scale, MJLAB_DT, daemon=filters)
        check_interface(interface)
    except ValueError as error:
        raise InputError(f"The metadata of {source} is damaged ({error}). Export it again.") from None
    return interface


def read_mjlab_scaling(metadata: Mapping[str, str], layout: Layout, source: str) -> Scaling | None:
    """From the lists that have an entry for each term, whose parts are joined by semicolons. None if it is idle."""
    blocks = [SYNONYMS.get(term, term) for term in _items(metadata["observation_names"])]
    sizes = {block: dict(layout.blocks)[block] for block in blocks}
    if folded := layout.size - sum(sizes.values()):
        sizes["twist"] += folded

    def entries(key: str, idle: str) -> list[tuple[np.ndarray, int]]:
        texts = _items(metadata[key]) if key in metadata else [idle] * len(sizes)
        return [(np.array(text.split(";"), float), size) for text, size in zip(texts, sizes.values(), strict=True)]

    try:
        scale = np.concatenate([np.broadcast_to(*entry) for entry in entries("observation_terms_scale", "1")])
        clips = entries("observation_terms_clip", "-inf;inf")
        low, high = np.concatenate([np.tile(bounds, (size, 1)) for bounds, size in clips]).T
        sound = np.isfinite(scale).all() and (low <= high).all()
    except ValueError:
        sound = False
    if not sound:
        raise InputError(
            f"The metadata of {source} is damaged (observation_terms_scale or observation_terms_clip does not fit "
            "observation_names). Export it again."
        )
    idle = (scale == 1).all() and (low == -np.inf).all() and (high == np.inf).all()
    return None if idle else Scaling(low, high, scale)


def _layout(terms: list[str], standard: Layout, num_inputs: int, source: str) -> Layout:
    sizes = dict(standard.blocks)
    blocks = [SYNONYMS.get(term, term) for term in terms]
    for block in blocks:
        if block not in sizes:
            raise InputError(
                f"{source} observes {block[:60]!r}, which the robot does not supply. "
                f"Use a policy that observes only {', '.join(sizes)}."
            )
    # One `command` term may hold the head and body commands too.
    readings = [
        Layout(tuple((part, sizes[part]) for block in blocks for part in (parts if block == "twist" else [block])))
        for parts in (COMMANDS[:1], COMMANDS[:2], COMMANDS)
    ]
    for layout in readings:
        if layout.size == num_inputs:
            return layout
    raise InputError(
        f"{source} takes {num_inputs} inputs, and its observation_names add up to {readings[0].size} for "
        f"{sizes['joint_pos']} joints. Use a policy with no observation history, whose metadata lists every term."
    )
