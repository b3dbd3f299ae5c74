"""What a policy from another trainer says of itself, in the metadata that mjlab and Isaac Lab exporters write.

That metadata is lists of names and numbers joined by commas. mjlab lists every joint of the model, whether or not the
network sees or drives it, and gives no sizes, no control rate and no sensor frames. Other exporters add some of those.
`interface.setup` settles the rest against a robot.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sim2real.errors import InputError
from sim2real.interface.described import normalizes, read_role, with_daemons_contract
from sim2real.interface.layout import Layout
from sim2real.interface.role import Role

KEYS = ("joint_names", "default_joint_pos", "observation_names", "action_scale")
DRIVEN_KEYS = ("action_joint_names", "action_target_names", "action_names")
HISTORY_KEYS = ("observation_terms_history_length", "observation_history_lengths")
PERIOD_KEYS = ("control_dt", "step_dt", "policy_dt", "policy_step_dt_s")  # [s]
RATE_KEYS = ("control_hz", "control_frequency")  # [Hz]
SYNONYMS = {
    "command": "twist",
    "velocity_command": "twist",
    "velocity_commands": "twist",
    "head_pose": "head_command",
    "body_pose": "body_command",
    "last_action": "actions",
    "joint_pos_rel": "joint_pos",
    "joint_vel_rel": "joint_vel",
    "imu_ang_vel": "base_ang_vel",
    "imu_projected_gravity": "projected_gravity",
}
BLOCKS = tuple(Layout.standard(0, 0).slices)
INPUT_LIMIT = 1 << 16  # values in an observation, with its history
ROUNDING = 1e-3  # mjlab's lists have three decimals.


@dataclass(frozen=True, eq=False)
class Term:
    """One observation term, which the trainer clipped, then scaled, and then stacked over `history` ticks."""

    name: str  # as the file has it
    history: int
    scale: np.ndarray  # one for all values, or one for each
    clip: tuple[float, float]

    @property
    def block(self) -> str:
        """Our name for it."""
        return SYNONYMS.get(self.name, self.name)


@dataclass(frozen=True, eq=False)
class Declared:
    """All that another trainer's file says. A field that is None is one that it leaves open.

    Attributes:
        source: The file's name, for messages.
        input_shape: Without the batch: (inputs,), or (history, inputs of one tick).
        home: The default position of every joint that it lists, in its order [rad].
        by_tick: Whether the history is a row of whole observations. Otherwise each term has its own row.
        driven, seen: The joints of its actions, and those of its `joint_pos` and `joint_vel`, in the network's order.
        servos: The listed joints that have servos.
        imu_axes, root_axes: Those of the gyro and of the model's root body, as columns in the trunk's frame.
        task: Our name for its task. Where the role is open, it is judged as a walker.
        normalizes: Whether its graph takes the observations as they are.
    """

    source: str
    input_shape: tuple[int, ...]
    num_actions: int
    home: Mapping[str, float]
    terms: tuple[Term, ...]
    by_tick: bool
    commands: tuple[str, ...] | None
    action_scale: tuple[float, ...]
    action_offset: tuple[float, ...] | None
    driven: tuple[str, ...] | None
    seen: tuple[str, ...] | None
    servos: tuple[str, ...] | None
    control_hz: float | None
    imu_site: str | None
    imu_axes: np.ndarray | None
    root_axes: np.ndarray | None
    role: Role | None
    task: str
    normalizes: bool | None

    @property
    def num_inputs(self) -> int:
        return math.prod(self.input_shape)


def damaged(source: str, cause: object) -> InputError:
    return InputError(f"The metadata of {source} is damaged ({cause}). Export it again.")


def read_mjlab_metadata(
    metadata: Mapping[str, str], input_shape: tuple[int, ...], num_actions: int, source: str
) -> Declared:
    """The metadata of a network with this input, less its batch, and this many outputs."""
    if missing := [key for key in KEYS if key not in metadata]:
        raise InputError(
            f"{source} does not say how it is to be run: its metadata has no {', '.join(missing)}. "
            "Export it with its metadata, as mjlab and `sim2real export` do."
        )
    try:
        metadata = with_daemons_contract(metadata)
        role, task = read_role(metadata)
        home, terms = _home(metadata), _terms(metadata, source)
        # An exporter may give its action terms' names under `action_names`, and not their joints'.
        named = [key for key in DRIVEN_KEYS if key != "action_names" or home.keys() & _items(metadata.get(key, ""))]
        return Declared(
            source,
            input_shape,
            num_actions,
            home,
            terms,
            by_tick=_by_tick(metadata, terms, input_shape),
            commands=tuple(_items(metadata["command_names"])) if "command_names" in metadata else None,
            action_scale=_numbers(metadata, "action_scale"),
            action_offset=_numbers(metadata, "action_offset") if "action_offset" in metadata else None,
            driven=_joints(metadata, named, home),
            seen=_joints(metadata, ["observation_joint_names"], home),
            servos=_joints(metadata, ["servo_joint_names"], home),
            control_hz=_rate(metadata, (*RATE_KEYS, *PERIOD_KEYS)) or _rate(metadata, ["daemon_hz"]),
            imu_site=metadata.get("imu_site") or None,
            imu_axes=_axes(metadata, "imu_axes"),
            root_axes=_axes(metadata, "root_axes"),
            role=role,
            task=task,
            normalizes=normalizes(metadata),
        )
    except ValueError as error:
        raise damaged(source, error) from None


def _items(text: str) -> list[str]:
    return [item.strip("'\" ") for item in text.strip("[]() ").split(",")]


def _numbers(metadata: Mapping[str, str], key: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, _items(metadata[key])))
    except ValueError:
        raise ValueError(f"{key} is not a list of numbers") from None


def _home(metadata: Mapping[str, str]) -> dict[str, float]:
    names, angles = _items(metadata["joint_names"]), _numbers(metadata, "default_joint_pos")
    if len(set(names)) < len(names) or not all(name and name.isprintable() for name in names):
        raise ValueError("a joint's name is missing, repeated or not text")
    if len(angles) != len(names):
        names = [name for name in names if not name.startswith("passive_")]
    if len(angles) != len(names) or not all(map(math.isfinite, angles)):
        raise ValueError("the joints and the home pose do not match, or an angle is out of range")
    return dict(zip(names, angles, strict=True))


def _joints(metadata: Mapping[str, str], keys: Sequence[str], listed: Mapping[str, float]) -> tuple[str, ...] | None:
    """Under the first of `keys` that the metadata has."""
    key = next((key for key in keys if key in metadata), None)
    if key is None:
        return None
    names = tuple(_items(metadata[key]))
    if len(set(names)) < len(names) or not listed.keys() >= set(names):
        raise ValueError(f"{key} has a joint that is repeated, or is not in joint_names")
    return names


def _terms(metadata: Mapping[str, str], source: str) -> tuple[Term, ...]:
    names = _items(metadata["observation_names"])
    blocks = [SYNONYMS.get(name, name) for name in names]
    for block in blocks:
        if block not in BLOCKS:
            raise InputError(
                f"{source} observes {block[:60]!r}, which the robot does not supply. "
                f"Use a policy that observes only {', '.join(BLOCKS)}."
            )
    if len(set(blocks)) < len(blocks):
        raise ValueError("a term of observation_names is repeated")

    def column(key: str, idle: str) -> list[np.ndarray]:
        """An entry for each term, whose parts are joined by semicolons. A single entry is for all terms."""
        texts = _items(metadata.get(key, idle))
        try:
            if len(texts) in (1, len(names)):
                return [np.array(text.split(";"), float) for text in texts * (len(names) // len(texts))]
        except ValueError:
            pass
        raise ValueError(f"{key} does not fit observation_names")

    history_key = next((key for key in HISTORY_KEYS if key in metadata), HISTORY_KEYS[0])
    columns = column(history_key, "0"), column("observation_terms_scale", "1")
    terms = []
    for name, history, scale, clip in zip(names, *columns, column("observation_terms_clip", "-inf;inf"), strict=True):
        if history.size > 1 or not (0 <= history[0] <= INPUT_LIMIT and history[0].is_integer()):
            raise ValueError(f"{history_key} has no whole number of ticks for {name}")
        if not np.isfinite(scale).all():
            raise ValueError(f"observation_terms_scale is not finite for {name}")
        if clip.size != 2 or not clip[0] <= clip[1]:
            raise ValueError(f"observation_terms_clip has no range for {name}")
        terms.append(Term(name, max(1, int(history[0])), scale, (clip[0], clip[1])))
    return tuple(terms)


def _by_tick(metadata: Mapping[str, str], terms: Sequence[Term], input_shape: tuple[int, ...]) -> bool:
    """Terms whose history is not flattened are joined tick by tick, which needs the same length of them all."""
    flags = _items(metadata.get("observation_terms_flatten_history_dim", "1").lower())
    unflattened = [flag in ("false", "0", "0.0", "0.000") for flag in flags]
    lengths = {term.history for term in terms}
    if len(input_shape) == 2 and lengths != {input_shape[0]}:
        raise ValueError(f"its input has {input_shape[0]} ticks, and {HISTORY_KEYS[0]} does not say so of each term")
    if any(unflattened) and lengths != {1} and not (all(unflattened) and len(lengths) == 1):
        raise ValueError("terms that observation_terms_flatten_history_dim leaves unflattened cannot be joined")
    return len(input_shape) == 2 or all(unflattened)


def _rate(metadata: Mapping[str, str], keys: Sequence[str]) -> float | None:
    rates = []
    for key in (key for key in keys if key in metadata):
        number, *others = _numbers(metadata, key)
        rate = 1 / number if key in PERIOD_KEYS and number else number
        if others or not 1 <= rate <= 2000:
            raise ValueError(f"{key} gives no rate from 1 to 2000 Hz")
        rates.append(float(round(rate)) if math.isclose(rate, round(rate), rel_tol=ROUNDING) else rate)
        if not math.isclose(rates[0], rates[-1], rel_tol=ROUNDING):
            raise ValueError(f"it gives two rates, {rates[0]:g} and {rates[-1]:g} Hz")
    return rates[0] if rates else None


def _axes(metadata: Mapping[str, str], key: str) -> np.ndarray | None:
    if key not in metadata:
        return None
    numbers = np.array(_numbers(metadata, key))
    if numbers.size == 9 and (np.abs(numbers) <= 1 + ROUNDING).all():
        axes = numbers.reshape(3, 3)
        if np.allclose(axes.T @ axes, np.eye(3), atol=10 * ROUNDING) and np.linalg.det(axes) > 0:
            return axes
    raise ValueError(f"{key} is not a rotation matrix of nine numbers")
