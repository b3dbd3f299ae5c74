"""Reward terms for following a twist with real steps."""

import mujoco
import numpy as np
import torch

from sim2real.env import Environment, critic_input, reward
from sim2real.robot.geometry import posed
from sim2real.settings import Positive, Share

from ..terms import bell, feet_down


@reward
def planar_tracking(env: Environment, width: Positive) -> torch.Tensor:
    return bell(env.task.planar_error.square(), width)


@reward
def yaw_tracking(env: Environment, width: Positive) -> torch.Tensor:
    return bell(env.task.yaw_error.square(), width)


# A second, narrower bell of each kind keeps a slope where the wide one is flat.
@reward
def planar_precision(env: Environment, width: Positive) -> torch.Tensor:
    return planar_tracking(env, width)


@reward
def yaw_precision(env: Environment, width: Positive) -> torch.Tensor:
    return yaw_tracking(env, width)


@reward
def planar_miss(env: Environment) -> torch.Tensor:
    """The error itself [m/s]. On a bell's flat tail, a gentle walker gives up on the commands that cost most."""
    error: torch.Tensor = env.task.planar_error
    return error


@reward
def yaw_miss(env: Environment) -> torch.Tensor:
    """Likewise [rad/s]."""
    error: torch.Tensor = env.task.yaw_error
    return error


@reward
def progress(env: Environment) -> torch.Tensor:
    """1 at the speed asked for, 0 at a standstill, down to -1. Unlike a bell, it pays for the first slow steps."""
    return 1 - env.task.shortfall.clamp(max=2.0)


def _over_swinging_feet(env: Environment, value: torch.Tensor, longest: float) -> torch.Tensor:
    """The sum of `value` over the feet in flight, of which half may be, as a share of that half; only when moving.

    A mean over those in flight would pay four legs in full for stepping with two and dragging the others.
    """
    state = env.state
    airborne = 1 - state.foot_contact
    half = airborne.shape[1] // 2
    total = (value * airborne * (state.foot_time < longest)).sum(dim=1)
    return total / half * env.task.moving * (airborne.sum(dim=1) <= half)


@reward
def flight_time(env: Environment, enough: Positive, longest: Positive) -> torch.Tensor:
    """Rises to 1 over the first `enough` seconds of a swing, and ends after `longest`."""
    return _over_swinging_feet(env, (env.state.foot_time / enough).clamp_(max=1), longest)


@reward
def swing_height(env: Environment, enough: Positive, longest: Positive) -> torch.Tensor:
    """Rises to 1 as the swinging foot lifts to `enough` [m]."""
    return _over_swinging_feet(env, (env.state.foot_height / enough).clamp_(0, 1), longest)


@reward
def taking_turns(env: Environment, enough: Positive, longest: Positive, smoothing: Share) -> torch.Tensor:
    """As `swing_height`, but a foot earns less the more it has been up of late: most when that is a third of the time.

    Without it four legs learn to wave the same two feet, and to slide on the others.
    """
    lift = (env.state.foot_height / enough).nan_to_num_().clamp_(0, 1)
    lately = env.task.average_lift.lerp_(lift, smoothing)
    return _over_swinging_feet(env, lift * (1 - lately).square_(), longest)


@reward
def standing(env: Environment) -> torch.Tensor:
    """1 with every foot down while asked to stand."""
    return feet_down(env) * (1 - env.task.moving)


@reward
def stalling(env: Environment, after: Positive) -> torch.Tensor:
    """1 once every foot has been down for `after` seconds while asked to move.

    A robot that stands firmly settles for standing at the commands that it finds hard. The briefest lift of a foot ends
    this penalty, so exploration feels it where the rewards for a swing are still flat.
    """
    state = env.state
    return ((state.foot_time * state.foot_contact).amin(dim=1) > after) * env.task.moving


@reward
def idle_steps(env: Environment) -> torch.Tensor:
    """The feet's summed height when asked to stand [m]. A march with no double support feels no `standing`."""
    return env.state.foot_height.clamp(min=0).sum(dim=1) * (1 - env.task.moving)


@reward
def head_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """Falls in a straight line, to zero at an error of `width` [rad]: on a bell's flat tail the head becomes a limb."""
    return 1 - env.task.head_error.square().sum(dim=1).sqrt_() / width


@reward
def head_shake(env: Environment) -> torch.Tensor:
    """The head's squared angular speed beyond the commanded turn [rad^2/s^2], with its joints' axes as at home.

    Yaw counts too. Otherwise the head wags as a counterweight, to keep the trunk's turn even.
    """
    robot = env.sim.robot
    axes = np.zeros((len(robot.joints), 3))
    axes[robot.head_slots] = posed(robot.model, robot.home_qpos).xaxis[robot.joint_ids(robot.joints)][robot.head_slots]
    turn = env.task.twist * env.tensor((0.0, 0.0, 1.0))
    shake: torch.Tensor = env.state.ang_vel_b + env.state.joint_vel @ env.tensor(axes) - turn
    return shake.square().sum(dim=1)


@reward
def head_bounce(env: Environment) -> torch.Tensor:
    """The size of the head's linear acceleration [m/s^2], as if the trunk were upright and the neck at home."""
    state, robot = env.state, env.sim.robot
    jacobian = np.zeros((3, robot.model.nv))
    last = robot.model.jnt_bodyid[robot.joint_ids(robot.config.head_joints)].max(initial=robot.base_body)
    data = posed(robot.model, robot.home_qpos)
    mujoco.mj_comPos(robot.model, data)
    mujoco.mj_jacBodyCom(robot.model, data, jacobian, None, last)
    by_joint = jacobian[:, robot.model.jnt_dofadr[robot.joint_ids(robot.joints)]]
    velocity = state.twist * env.tensor((1.0, 1.0, 0.0)) + state.qvel[:, :3] * env.tensor((0.0, 0.0, 1.0))
    velocity = velocity + state.ang_vel_b @ env.tensor(jacobian[:, 3:6].T) + state.joint_vel @ env.tensor(by_joint.T)
    change = (velocity - env.task.head_velocity).square().sum(dim=1).sqrt_()
    env.task.head_velocity.copy_(velocity.nan_to_num())
    bounce: torch.Tensor = change / env.dt
    return bounce


@reward
def tilt_tracking(env: Environment, width: Positive) -> torch.Tensor:
    """As `upright`, about the roll and the pitch that are asked for."""
    return bell(env.task.body_error()[:, 1:].square().sum(dim=1), width)


@reward
def body_tracking(env: Environment, height_width: Positive, tilt_width: Positive) -> torch.Tensor:
    """When standing, falls in a straight line, to zero at an error of `height_width` [m] or `tilt_width` [rad]."""
    shares = env.task.body_error() * env.tensor((1 / height_width, 1 / tilt_width, 1 / tilt_width))
    return (1 - shares.square().sum(dim=1).sqrt_()) * (1 - env.task.moving)


@critic_input("twist")
def twist_error(env: Environment) -> torch.Tensor:
    """Of the averaged twist, with the yaw rate brought to the size of the speeds."""
    return (env.task.average_twist - env.task.average_command) * env.tensor((1.0, 1.0, env.scaled(0.25, "m")))


@critic_input("same")
def head_error(env: Environment) -> torch.Tensor:
    return env.task.head_error.square().sum(dim=1, keepdim=True).sqrt_()
