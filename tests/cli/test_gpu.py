"""`sim2real gpu`, on the GPU's form of the kernels run by the CPU."""

import json

import pytest
import warp as wp
from training_cases import SMALL, refusal

from sim2real.cli import main
from sim2real.learn.ppo import mlp
from sim2real.learn.ppo.epochs import AutogradEpochs
from sim2real.physics.simulation import Simulation

ON_THE_CPU = ["gpu", *SMALL, "num_envs=96", "device=cpu"]


def test_both_engines_and_autograd_agree_with_the_reference(capsys, monkeypatch):
    native = mlp.NativeEpochs

    def as_on_a_gpu(ppo, team, share):
        return AutogradEpochs(ppo, share) if ppo._env.sim.batch.width == 1 else native(ppo, team, share)

    monkeypatch.setattr(mlp, "NativeEpochs", as_on_a_gpu)
    status = main([*ON_THE_CPU, "--json"])
    reference, *others = json.loads(capsys.readouterr().out)["results"]
    assert status == 0 and not reference["checks"] and [each["engine"] for each in others] == ["aba", "mujoco_warp"]
    assert all(
        len(each["checks"]) == 5 and each["checks"][-1]["value"] > 0 < each["steps_per_second"] for each in others
    )


def test_a_device_that_computes_something_else_fails(capsys, monkeypatch):
    load = Simulation.load_state_dict

    def with_a_weak_battery(sim, state):
        load(sim, state)
        sim.parameters["vin"].add(slice(None), -0.3)

    monkeypatch.setattr(Simulation, "load_state_dict", with_a_weak_battery)
    assert main([*ON_THE_CPU, "physics=aba"]) == 1
    out = capsys.readouterr().out
    assert "FAILED next inputs" in out and "ok     actions" in out and out.endswith("FAILED\n")


@pytest.mark.skipif(wp.is_cuda_available(), reason="This machine has a GPU.")
def test_without_a_gpu_it_says_so(capsys):
    assert "device=cuda needs an NVIDIA GPU" in refusal(capsys, "gpu")


@pytest.mark.parametrize(
    ("override", "cause"), [("algorithm=lstm", "algorithm=ppo"), ("task=velocity_rough", "a fused tick")]
)
def test_what_cannot_be_compared_is_refused(capsys, override, cause):
    assert cause in refusal(capsys, *ON_THE_CPU, override)
