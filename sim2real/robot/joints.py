"""Which joints have servos, which of them move the head, and where they are at home."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase

import mujoco
import numpy as np

from sim2real.errors import InputError, unknown
from sim2real.robot.geometry import posed
from sim2real.robot.mjcf import HINGE, SLIDE, UNNAMED
from sim2real.shipped import asset

HOME_NAMES = ("^home$", "^stand(ing)?$", "home", "stand", "default|nominal|neutral|ready")  # The first match wins.
AS_BUILT = "the pose as built, for want of a keyframe"
BENT = "bent and balanced, since a URDF has no keyframe"
SAME_BUILD = 0.02  # Two robots are variants of one build if their joints are this near [m].


def check_known(kind: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)


def scalar_joints(model: mujoco.MjModel) -> list[str]:
    """The names of the hinges and slides, in the tree's order."""
    return [model.joint(j).name for j in np.flatnonzero(np.isin(model.jnt_type, (HINGE, SLIDE)))]


def matching_joints(key: str, patterns: Collection[str], names: Sequence[str]) -> tuple[str, ...]:
    """Those of `names` that a setting's `patterns` mean. In a pattern that is no joint's name, * matches any text."""
    found: set[str] = set()
    for pattern in patterns:
        matches = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
        if not matches:
            raise unknown(f"joint in {key}", pattern, names)
        found.update(matches)
    return tuple(name for name in names if name in found)


def servo_joints(model: mujoco.MjModel, others: Collection[str], given: Sequence[str] | None) -> tuple[str, ...]:
    """Hinges and slides in the tree's order, less `passive_*`, `others`, and any that its actuators leave out."""
    names = [name for name in scalar_joints(model) if name not in others]
    if given is not None:
        for name in set(given) & set(others):
            raise InputError(f"robot.joints has '{name}', which is held, passive or geared. Take it out of one list.")
        check_known("joint in robot.joints", given, names)
        servos = tuple(given)
    else:
        if len(model.actuator_trntype) and (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value).all():
            driven = {model.joint(j).name for j in model.actuator_trnid[:, 0]}
            names = [name for name in names if name in driven]
        servos = tuple(name for name in names if not name.startswith("passive_"))
    if not servos:
        raise InputError(
            "The robot has no joint for a policy to drive. Give it some that are not fixed, passive or held."
        )
    for name in servos:
        if name.startswith(UNNAMED):
            body = model.body(model.joint(name).bodyid[0]).name
            raise InputError(f"A joint of body '{body}' has no name. Name it, as passive_* if it has no servo.")
    return servos


def head_joints(model: mujoco.MjModel, servos: Sequence[str], given: Sequence[str] | None) -> tuple[str, ...]:
    """The servos with "head" or "neck" in their own name or their body's."""
    if given is not None:
        check_known("joint in robot.head_joints", given, servos)
        return tuple(given)
    bodies = [model.body(model.joint(name).bodyid[0]).name for name in servos]
    by_joint, by_body = (
        tuple(servo for servo, name in zip(servos, names, strict=True) if re.search("head|neck", name, re.I))
        for names in (servos, bodies)
    )
    return by_joint or by_body


def home_pose(
    model: mujoco.MjModel, servos: Sequence[str], given: str | Mapping[str, float] | None, key_sizes: Mapping[str, int]
) -> tuple[np.ndarray, str]:
    """The home pose as `model`'s qpos, and where it came from, in words. See `Written.key_sizes`."""
    keys = [model.key(k).name for k in range(model.nkey)]

    def keyframe(name: str, qpos: np.ndarray) -> tuple[np.ndarray, str]:
        tree = model.body_rootid[model.jnt_bodyid] == model.body_rootid[model.joint(servos[0]).bodyid[0]]
        needed = np.append(model.jnt_qposadr, model.nq)[np.flatnonzero(tree)[-1] + 1]
        if 0 < (size := key_sizes.get(name, 0)) < needed:
            cause = "the free joint's 7, which come first" if needed - size == 7 else "those of the joints added since"
            raise InputError(
                f"The keyframe '{name}' has {size} positions, and the robot has {needed}, so they would land on the "
                f"wrong joints. Add {cause}, or give robot.home."
            )
        return qpos.copy(), f"keyframe '{name}'"

    if isinstance(given, str):
        check_known("keyframe in robot.home", [given], keys)
        return keyframe(given, model.key(given).qpos)
    if given is not None:
        return _with_positions(model, given), "robot.home"
    matches = ([k for k, key in enumerate(keys) if re.search(pattern, key, re.I)] for pattern in HOME_NAMES)
    candidates = next(filter(None, matches), range(len(keys)))
    if len(candidates) > 1:
        choices = ", ".join(keys[k] or "(unnamed)" for k in candidates)
        raise InputError(f"Any of the keyframes {choices} could be the home pose. Choose one with robot.home=NAME.")
    if candidates:
        return keyframe(keys[candidates[0]], model.key_qpos[candidates[0]])
    return _shipped_home(model, servos) or (model.qpos0.copy(), AS_BUILT)


def _with_positions(model: mujoco.MjModel, positions: Mapping[str, float]) -> np.ndarray:
    qpos = model.qpos0.copy()
    for pattern, position in positions.items():
        matches = matching_joints("robot.home", [pattern], scalar_joints(model))
        qpos[[model.joint(name).qposadr[0] for name in matches]] = position
    return qpos


def _shipped_home(model: mujoco.MjModel, servos: Sequence[str]) -> tuple[np.ndarray, str] | None:
    """The home of a shipped robot whose joints the file has too, by name, axis and place. A CAD export has none."""
    for file in sorted(asset("robots").glob("*/*.xml")):
        shipped = mujoco.MjModel.from_xml_path(str(file))
        names = servo_joints(shipped, (), None)
        if set(names) <= set(servos):
            (axes, places), (shipped_axes, shipped_places) = (_joint_lines(m, names) for m in (model, shipped))
            apart = np.linalg.norm(np.cross(places - shipped_places, axes), axis=1)
            if (axes * shipped_axes).sum(axis=1).min() > 0.99 and apart.max() < SAME_BUILD:
                home = {name: shipped.key("home").qpos[shipped.joint(name).qposadr[0]] for name in names}
                return _with_positions(model, home), f"that of the shipped {file.stem}, whose joints these are"
    return None


def _joint_lines(model: mujoco.MjModel, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    data, ids = posed(model, model.qpos0), [model.joint(name).id for name in names]
    return data.xaxis[ids], data.xanchor[ids] - data.xanchor[ids].mean(axis=0)
