"""The interface of a policy from another trainer, out of the metadata that mjlab writes into its ONNX files.

That metadata is lists of names and numbers joined by commas. It gives no sizes and no control rate, so the sizes follow
from the joints and the width of the input, and the rate is taken to be mjlab's usual 50 Hz.
"""

from collections.abc import Mapping

from sim2real.errors import InputError
from sim2real.interface.layout import Layout
from sim2real.interface.metadata import PolicyInterface, check_interface

KEYS = ("joint_names", "default_joint_pos", "observation_names", "action_scale")
CONTROL_DT = 0.02  # [s]
HEAD_WORDS = ("neck", "head")  # A joint with one of these in its name takes the head command.
COMMANDS = ("twist", "head_command", "body_command")
SYNONYMS = {
    "command": "twist",
    "velocity_commands": "twist",
    "head_pose": "head_command",
    "body_pose": "body_command",
    "last_action": "actions",
}


def read_mjlab_metadata(metadata: Mapping[str, str], num_inputs: int, source: str) -> PolicyInterface:
    if missing := [key for key in KEYS if key not in metadata]:
        raise InputError(
            f"{source} does not say how it is to be run: its metadata has no {', '.join(missing)}. "
            "Export it with its metadata, as mjlab and `sim2real export` do."
        )
    names, home, terms, scale = ([item.strip() for item in metadata[key].strip("[] ").split(",")] for key in KEYS)
    servos = [k for k, name in enumerate(names) if not name.startswith("passive_")]
    joints = tuple(names[k] for k in servos)
    head_joints = tuple(joint for joint in joints if any(word in joint.lower() for word in HEAD_WORDS))
    layout = _layout(terms, Layout.standard(len(joints), len(head_joints)), num_inputs, source)
    try:
        angles = tuple(float(home[k]) for k in servos) if len(home) == len(names) else tuple(map(float, home))
        scales = tuple(map(float, scale))
        interface = PolicyInterface(
            joints, angles, head_joints, layout, scales[0] if len(scales) == 1 else scales, CONTROL_DT
        )
        check_interface(interface)
    except ValueError as error:
        raise InputError(f"The metadata of {source} is damaged ({error}). Export it again.") from None
    return interface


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
