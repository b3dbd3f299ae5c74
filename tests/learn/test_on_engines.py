"""Training on the MuJoCo engines, and the habits that a GPU demands of the environment and the learner."""

import copy
import json

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from sim2real.experiments.compose import compose_training
from sim2real.experiments.job import plan_job
from sim2real.learn.ppo.epochs import AutogradEpochs
from sim2real.learn.trainer import Trainer


def trainer(*overrides):
    overrides = ["num_envs=16", "algorithm.num_mini_batches=2", "task.episode_s=0.3", *overrides]
    job = plan_job(compose_training(overrides), overrides)
    return Trainer(job.config, job.robot)


@pytest.mark.parametrize("engine", ["mujoco", "mujoco_warp"])
def test_the_34_dof_robot_trains_and_resumes_exactly(engine):
    first = trainer(f"physics={engine}")
    assert (first.env.sim.engine_name, first.env.sim.model.nv) == (engine, 34)
    untrained = [weight.clone() for weight in first.ppo.actor.parameters()]
    first.iterate()
    halfway = copy.deepcopy(first.state_dict())
    metrics = [first.iterate() for _ in range(2)]
    json.dumps(metrics, allow_nan=False)
    assert metrics[-1]["health/faults"] == metrics[-1]["health/unsolved_steps"] == 0
    assert metrics[-1]["reward/upright"] > 0
    assert all((new != old).any() for new, old in zip(first.ppo.actor.parameters(), untrained, strict=True))

    second = trainer(f"physics={engine}", "seed=1")
    second.load_state_dict(halfway)
    assert [second.iterate() for _ in range(2)] == metrics


class AsOnAGpu(TorchFunctionMode):
    """Fails on what a CPU forgives: NumPy arrays in arithmetic, and tensors that reach NumPy without `.cpu()`."""

    TAKE_ARRAYS = ("as_tensor", "tensor", "new_tensor", "from_numpy", "__getitem__")

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = getattr(function, "__name__", "")
        operands = args[2:] if name == "__setitem__" else () if name in self.TAKE_ARRAYS else tree_leaves(args)
        assert not any(isinstance(operand, np.ndarray) for operand in operands), f"{name} got a NumPy array."
        assert name not in ("numpy", "__array__") or hasattr(args[0], "fetched"), "A tensor needs .cpu() first."
        result = function(*args, **kwargs or {})
        if name == "cpu":
            result = result.clone()
            result.fetched = True
        return result


@pytest.mark.parametrize("algorithm", ["ppo", "lstm"])
def test_an_iteration_names_the_device_of_every_tensor(algorithm):
    learner = trainer(f"algorithm={algorithm}", "physics.threads=1", "physics.lanes=1")
    if algorithm == "ppo":
        learner.ppo._epochs = AutogradEpochs(learner.ppo)  # A GPU has only this form.
    learner.iterate()
    update = learner.ppo.update

    def update_with_host_sums():
        with torch.device("cpu"):
            return update()

    learner.ppo.update = update_with_host_sums
    # In the rollout, a tensor that is made without a device lands on `meta`, and cannot be mixed with the others.
    with torch.device("meta"), AsOnAGpu():
        metrics = [learner.iterate() for _ in range(2)]
    json.dumps(metrics, allow_nan=False)
