"""Gear play as a second, unpowered hinge on the same link and axis. The link's angle is the sum of the two.

The hinge's figures are those of Pollen Robotics' trainer. Its limit is soft: ordinary motion passes it by up to half
a degree.
"""

import math

import mujoco

NOMINAL_PLAY = math.radians(1.0)  # [rad], either side of centre


def play_name(joint: str) -> str:
    return f"passive_{joint}_backlash"


def add_backlash(spec: mujoco.MjSpec, joint: str) -> None:
    """Give the hinge `joint` its play."""
    servo = spec.joint(joint)
    play = math.degrees(NOMINAL_PLAY) if spec.compiler.degree else NOMINAL_PLAY
    servo.parent.add_joint(
        name=play_name(joint),
        type=mujoco.mjtJoint.mjJNT_HINGE,
        pos=servo.pos,
        axis=servo.axis,
        limited=mujoco.mjtLimited.mjLIMITED_TRUE,
        range=(-play, play),
        armature=0.001,
        damping=(0.01, 0.0, 0.0),
        stiffness=(0.0, 0.0, 0.0),
        frictionloss=0.0,
        margin=0.0,
        ref=0.0,
        solref_limit=(0.01, 1.0),
        solimp_limit=(0.95, 0.999, 0.0001, 0.5, 2.0),
    )
