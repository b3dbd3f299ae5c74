"""Random mechanisms, and their twins in Pinocchio. The dynamics benchmark uses them too."""

import mujoco
import numpy as np
import pinocchio as pin

Kind = mujoco.mjtJoint


def unit(rng, size):
    vector = rng.normal(size=size)
    return vector / np.linalg.norm(vector)


def random_tree(rng, joints, floating, branching=0.3, plain=False):
    """A tree of `joints` hinges and slides. Unless `plain`, some bodies have no joint, two, or a coaxial pair."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.gravity = 9.81 * unit(rng, 3)

    def add_body(parent):
        mass = rng.uniform(0.2, 2.0)
        placement = {"pos": rng.uniform(-0.15, 0.15, 3), "quat": unit(rng, 4)}
        inertial = {"ipos": rng.uniform(-0.05, 0.05, 3), "iquat": unit(rng, 4), "explicitinertial": True}
        return parent.add_body(**placement, **inertial, mass=mass, inertia=mass * rng.uniform(0.003, 0.005, 3))

    bodies = [spec.worldbody]
    if not plain:
        add_body(spec.worldbody)  # Scenery, which never moves.
    if floating:
        bodies = [add_body(spec.worldbody)]
        bodies[0].add_joint(type=Kind.mjJNT_FREE, armature=0.0 if plain else rng.uniform(0, 0.02))
    while joints:
        body = add_body(bodies[rng.integers(len(bodies))] if rng.random() < branching else bodies[-1])
        bodies.append(body)
        for k in range(1 if plain else min(joints, rng.choice([0, 1, 1, 1, 2, 2]))):
            if k == 0 or rng.random() < 0.5:
                kind = Kind.mjJNT_SLIDE if rng.random() < 0.2 else Kind.mjJNT_HINGE
                line = {"type": kind, "axis": unit(rng, 3), "pos": rng.uniform(-0.05, 0.05, 3)}
            body.add_joint(**line, armature=rng.uniform(0.005, 0.05), ref=rng.uniform(-0.1, 0.1))
            joints -= 1
    return spec.compile()


def random_poses(rng, model, count):
    qpos = np.tile(model.qpos0, (count, 1))
    for kind, address in zip(model.jnt_type, model.jnt_qposadr, strict=True):
        if kind == Kind.mjJNT_FREE.value:
            qpos[:, :7] = [[*rng.uniform(-5, 5, 3), *unit(rng, 4)] for _ in range(count)]
        else:
            qpos[:, address] += rng.uniform(-1, 1, count) * (0.1 if kind == Kind.mjJNT_SLIDE.value else np.pi)
    return qpos


def _placement(position, quaternion=(1, 0, 0, 0)):
    return pin.XYZQUATToSE3(np.array([*position, *quaternion[1:], quaternion[0]], float))


class Twin:
    """A MuJoCo model in Pinocchio, with one joint for each of its joints.

    Attributes:
        bodies: Each MuJoCo body's joint, and its placement in that joint's frame.
    """

    def __init__(self, model):
        self.source = model
        self.floating = model.jnt_type[0] == Kind.mjJNT_FREE.value
        self.model = twin = pin.Model()
        twin.gravity.linear = model.opt.gravity.copy()
        self.bodies = [(0, pin.SE3.Identity())]
        for b in range(1, model.nbody):
            joint, frame = self.bodies[model.body_parentid[b]]
            frame = frame * _placement(model.body_pos[b], model.body_quat[b])
            for j in range(model.body_jntadr[b], model.body_jntadr[b] + model.body_jntnum[b]):
                if model.jnt_type[j] == Kind.mjJNT_FREE.value:
                    kind, frame = pin.JointModelFreeFlyer(), pin.SE3.Identity()
                elif model.jnt_type[j] == Kind.mjJNT_SLIDE.value:
                    kind = pin.JointModelPrismaticUnaligned(*model.jnt_axis[j])
                else:
                    kind = pin.JointModelRevoluteUnaligned(*model.jnt_axis[j])
                joint = twin.addJoint(joint, kind, frame * _placement(model.jnt_pos[j]), str(j))
                frame = _placement(-model.jnt_pos[j])
            inertia = pin.Inertia(model.body_mass[b], np.zeros(3), np.diag(model.body_inertia[b]))
            twin.appendBodyToJoint(joint, inertia, frame * _placement(model.body_ipos[b], model.body_iquat[b]))
            self.bodies.append((joint, frame))
        twin.armature[:] = model.dof_armature
        self.data = twin.createData()

    def state(self, qpos, qvel):
        """Pinocchio's q and v, with T and c such that its v = T qvel and its a = T qacc + c.

        Pinocchio has a free base's linear velocity in the base's frame, and MuJoCo in the world's.
        """
        q, turn, drift = qpos - self.source.qpos0, np.eye(len(qvel)), np.zeros(len(qvel))
        if self.floating:
            q[:7] = qpos[[0, 1, 2, 4, 5, 6, 3]]
            turn[:3, :3] = _placement(qpos[:3], qpos[3:7]).rotation.T
            drift[:3] = -np.cross(qvel[3:6], turn[:3, :3] @ qvel[:3])
        return q, turn @ qvel, turn, drift
