"""A MuJoCo model as trees of links with one axis each.

A tree's first link is its base: a free body, or the world. Every other link has its origin on its joint and the joint's
axis as its z, and all that hangs from a link comes right after it. A body without joints is part of its parent's link,
and a body with several is a chain of links of which only the last has mass. Two joints in a row on the same axis, a
servo and its backlash hinge, share one link.
"""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
import warp as wp

from sim2real.spatial.types import TYPES

Mat3f: Any = TYPES[wp.float32].Mat3
Vec3f: Any = TYPES[wp.float32].Vec3


@wp.struct
class Joint:
    parent: int  # link; -1 for a base
    base: int  # the first link of its tree
    end: int  # the link after the last that hangs from it
    free: int  # 1 for a base that is a free body
    slide: int
    qpos: int
    dof: int
    play: int  # 1 if the next qpos and dof are a second joint on this axis
    reference: float  # [rad or m], the joints' summed position at which the link is as placed
    rotation: Mat3f  # in the parent link
    position: Vec3f  # [m], in the parent link


@wp.struct
class Placement:
    """A frame fixed to a link."""

    link: int
    rotation: Mat3f
    position: Vec3f  # [m]


def pack(kind: Any, **values: Any) -> Any:
    """An instance of the Warp struct `kind`. NumPy vectors and matrices become our structs."""
    packed = kind()
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            axes = dict(zip("xyz", value.T if value.ndim == 2 else value.tolist(), strict=True))
            value = pack(Mat3f if value.ndim == 2 else Vec3f, **axes)
        setattr(packed, name, value.item() if isinstance(value, np.generic) else value)
    return packed


def rotation_matrix(quaternion: np.ndarray) -> np.ndarray:
    matrix = np.empty(9)
    mujoco.mju_quat2Mat(matrix, quaternion)
    return matrix.reshape(3, 3)


@dataclass(frozen=True)
class Frame:
    """A `Placement` on the host."""

    link: int
    rotation: np.ndarray
    position: np.ndarray

    def moved(self, position: np.ndarray, quaternion: np.ndarray) -> "Frame":
        return Frame(self.link, self.rotation @ rotation_matrix(quaternion), self.position + self.rotation @ position)

    def packed(self) -> Any:
        return pack(Placement, link=self.link, rotation=self.rotation, position=self.position)


class Tree:
    """The links of a model of hinges and slides on free or fixed bases.

    Attributes:
        floating: Whether link 0 is a free body.
        joints: One `Joint` for each link.
        bodies: Each MuJoCo body's frame. That of a body which never moves is in the world, as link -1.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self.floating = bool(model.njnt and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE.value)
        self.joints: list[Any] = []
        self.bodies = [Frame(-1, np.eye(3), np.zeros(3))]
        if not self.floating:
            self._add_base()
        for body in range(1, model.nbody):
            frame = self.bodies[model.body_parentid[body]].moved(model.body_pos[body], model.body_quat[body])
            j = model.body_jntadr[body]
            end = j + model.body_jntnum[body]
            while j < end:
                if model.jnt_type[j] == mujoco.mjtJoint.mjJNT_FREE.value:
                    base = self._add_base(free=1, qpos=model.jnt_qposadr[j], dof=model.jnt_dofadr[j])
                    frame, play = Frame(base, np.eye(3), np.zeros(3)), False
                else:
                    play = bool(j + 1 < end) and _same_axis(model, j, j + 1)
                    frame = self._add_link(model, j, play, frame)
                j += 1 + play
            self.bodies.append(frame)
        for joint in reversed(self.joints):
            if joint.parent >= 0:
                self.joints[joint.parent].end = max(self.joints[joint.parent].end, joint.end)

    @property
    def bases(self) -> list[int]:
        return [i for i, joint in enumerate(self.joints) if joint.parent < 0]

    def link_of(self, dof: int) -> int:
        """The link that a degree of freedom moves."""
        sizes = (6 * joint.free if joint.parent < 0 else 1 + joint.play for joint in self.joints)
        return next(i for i, size in enumerate(sizes) if 0 <= dof - self.joints[i].dof < size)

    def _add_base(self, **free_joint: int) -> int:
        link = len(self.joints)
        self.joints.append(pack(Joint, parent=-1, base=link, end=link + 1, **free_joint))
        return link

    def _add_link(self, model: mujoco.MjModel, j: int, play: bool, body: Frame) -> Frame:
        """Add the link that joint `j` moves, and return the body's frame in it."""
        z_to_axis = np.empty(4)
        mujoco.mju_quatZ2Vec(z_to_axis, model.jnt_axis[j])
        placed = body.moved(model.jnt_pos[j], z_to_axis)
        qpos, base = model.jnt_qposadr[j], self.joints[-1].base
        if body.link < 0 and self.joints[base].free:
            base = self._add_base()
        self.joints.append(
            pack(
                Joint,
                parent=base if body.link < 0 else body.link,
                base=base,
                end=len(self.joints) + 1,
                slide=int(model.jnt_type[j] == mujoco.mjtJoint.mjJNT_SLIDE.value),
                qpos=qpos,
                dof=model.jnt_dofadr[j],
                play=int(play),
                reference=model.qpos0[qpos : qpos + 1 + play].sum(),
                rotation=placed.rotation,
                position=placed.position,
            )
        )
        back = rotation_matrix(z_to_axis).T
        return Frame(len(self.joints) - 1, back, -back @ model.jnt_pos[j])


def _same_axis(model: mujoco.MjModel, a: int, b: int) -> bool:
    return all(np.array_equal(field[a], field[b]) for field in (model.jnt_type, model.jnt_axis, model.jnt_pos))
