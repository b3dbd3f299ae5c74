"""What the critic sees of the terrain."""

import torch

from sim2real.env import Environment, critic_input

LOOK_AHEAD = 0.25  # on the reference robot [s]


@critic_input("feet")
def ground_ahead(env: Environment) -> torch.Tensor:
    """How much higher the ground is a short way ahead of each foot, as the trunk moves, than under it [m]."""
    state = env.state
    feet = state.foot_pos_w[..., :2]
    return state.ground_under(feet + state.qvel[:, None, :2] * env.scaled(LOOK_AHEAD, "s")) - state.ground_under(feet)
