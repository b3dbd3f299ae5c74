import numpy as np
import torch
from foreign_policies import mjlab_metadata
from made_policies import linear_policy
from training_cases import trainer

from sim2real.learn.teacher import Teacher
from sim2real.runtime import Policy


def test_a_teachers_history_follows_each_environments_episode():
    """It drives the legs, and its first action is the roll rate of two ticks before."""
    weight = np.zeros((45, 10))
    weight[0, 0] = 1.0
    metadata = mjlab_metadata(51, observation_terms_history_length="3,0,0,0,0,0")
    env = trainer().env
    teacher = Teacher(Policy(linear_policy(weight, metadata=metadata), "theirs.onnx"), env)
    for tick, (running, restarted) in enumerate([(1, 1), (1, 1), (1, 3), (2, 3), (3, 3), (4, 4)], 1):
        fresh = (np.arange(env.num_envs) == 1) & (tick == 3) | (tick == 1)
        actions = teacher(torch.full((env.num_envs, 61), 0.1 * tick), fresh) * env.interface.action_scales[0]
        np.testing.assert_allclose(actions[:2, 0], [0.1 * running, 0.1 * restarted], atol=1e-3)
        np.testing.assert_allclose(actions[:, 5:9], 0.0, atol=1e-3)
