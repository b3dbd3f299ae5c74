"""Command calibration, on a policy whose bias is planted."""

import numpy as np
import pytest
import torch
from training_cases import config, trainer

from sim2real.evaluate import Bench
from sim2real.evaluate.held import Held
from sim2real.experiments.job import judged_under
from sim2real.learn import calibration
from sim2real.learn.checkpoints import load_checkpoint, save_checkpoint
from sim2real.learn.export import export_policy
from sim2real.runtime import Policy


class Plant:
    """In place of a `Bench`: a robot that makes `answer(x)` of the twist x that reaches its network."""

    def __init__(self, robot, answer, monkeypatch):
        self.robot, self.loads, self._answer, self._map = robot, [], answer, None

        def export(networks):
            self._map = networks.get("command_map")
            return export_policy(networks)

        monkeypatch.setattr(calibration, "export_policy", export)

    def run(self, policy, schedule, daemon, seconds, keep):
        obs = np.zeros((len(daemon), 61))
        obs[:, 48:51] = schedule(0.0)["twist"]
        return np.tile(self._answer(corrected(self._map, obs)[:, 48:51]), (self.robot.ticks(seconds), 1, 1))


def corrected(command_map, obs):
    if not command_map:
        return obs
    directions, knots, weights, limit = (
        command_map[key].numpy() for key in ("directions", "knots", "weights", "limit")
    )
    return obs + np.clip(np.maximum(obs @ directions - knots, 0) @ weights, -limit, limit)


def twists(count, seed):
    obs = np.zeros((count, 61))
    obs[:, 48:51] = np.random.default_rng(seed).uniform((-0.2, -0.15, -1.2), (0.4, 0.15, 1.2), (count, 3))
    return obs


def calibrated(answer, monkeypatch):
    learner = trainer()
    trials = [Held("twist", {"twist": twists(500, 0)[:, 48:51]}, lambda trace: trace.mean(axis=0), 0.25)]
    plant = Plant(learner.env.sim.robot, answer, monkeypatch)
    return learner, calibration.calibrate(learner.networks(), plant, trials, learner.env.actor_inputs)


def biased(twist):
    """Too fast at a stroll and too slow at a run. It slides outwards in a turn, and veers to the right."""
    sliding, veering = twist[:, 2:] * (0, -0.01, 0), twist[:, :1] * (0, 0, -0.2)
    return np.tanh(twist / (0.6, 0.3, 3.0)) * (0.7, 0.33, 3.0) + sliding + veering


def test_it_removes_a_planted_bias_and_keeps_standing(monkeypatch):
    _, found = calibrated(biased, monkeypatch)
    fresh = twists(300, 1)
    before, after = (abs(biased(obs[:, 48:51]) - fresh[:, 48:51]).mean(0) for obs in (fresh, corrected(found, fresh)))
    assert (after < before / 5).all()
    assert not corrected(found, np.zeros((1, 61))).any()
    ahead = 0.2 * np.eye(61)[48:49]
    assert biased(corrected(found, ahead)[:, 48:51])[0, 2] == pytest.approx(0.0, abs=0.005)  # from -0.04


def test_a_robot_that_cannot_follow_is_asked_for_no_more_than_the_reach_and_one_that_falls_for_nothing(monkeypatch):
    fresh = twists(300, 1)
    change = corrected(calibrated(lambda twist: 0 * twist, monkeypatch)[1], fresh) - fresh
    np.testing.assert_allclose(abs(change).max(axis=0)[48:51], 0.25 * np.array([0.45, 0.15, 1.2]), rtol=1e-5)
    assert (corrected(calibrated(lambda twist: np.nan * twist, monkeypatch)[1], fresh) == fresh).all()


def test_a_slow_robot_is_not_asked_for_a_speed_at_which_it_falls(monkeypatch):
    """To make 0.4 m/s it would have to be asked for 0.5."""
    _, found = calibrated(lambda twist: np.where(twist[:, :1] > 0.45, np.nan, twist * (0.8, 1, 1)), monkeypatch)
    slow, fast = corrected(found, np.outer((0.2, 0.4), np.eye(61)[48]))[:, 48]
    assert slow == pytest.approx(0.25, abs=0.01) and fast < 0.45


def test_the_exported_file_applies_the_map_and_a_checkpoint_keeps_it(monkeypatch, tmp_path):
    learner, found = calibrated(biased, monkeypatch)
    plain, obs = Policy(export_policy(learner.networks()), "plain"), np.float32(twists(50, 2) * 0.7)
    obs[:, 5], learner.command_map = -1.0, found
    save_checkpoint(tmp_path / "last.pt", learner.state_dict())
    (resumed := trainer()).load_state_dict(load_checkpoint(tmp_path / "last.pt"))
    actions = Policy(export_policy(resumed.networks()), "calibrated")(obs)
    np.testing.assert_allclose(actions, plain(np.float32(corrected(found, obs))), atol=1e-6)
    assert abs(actions - plain(obs)).max() > 1e-4


@pytest.mark.parametrize("on", [True, False])
def test_the_setting_decides_and_each_trained_block_is_tried(on, monkeypatch):
    monkeypatch.setattr(calibration, "SECONDS", 0.06)
    monkeypatch.setattr(calibration, "SETTLING", 0.0)
    overrides = "experiment=polish", f"task.calibrate={on}"
    learner = trainer(*overrides)
    learner.calibrate(Bench(judged_under(config(*overrides)).model_copy(update={"physics": learner.config.physics})))
    moved = torch.nonzero(learner.command_map["weights"].any(dim=0))[:, 0].tolist() if learner.command_map else []
    assert moved == [*range(48, 55), 57, 58, 59] * on
