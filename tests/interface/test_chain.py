"""The control chain against the daemon's steps, written out one robot and one tick at a time."""

import numpy as np
import pytest
import torch

from sim2real.interface import ControlChain, Layout, PolicyInterface, Readings

HOME = np.array([0.1, -0.4, 0.3])
INTERFACE = PolicyInterface(("hip", "knee", "neck"), tuple(HOME), ("neck",), Layout.standard(3, 1), 0.5, 0.02)


def by_hand(gyros, volts, actions, daemon):
    """The gyro that the policy sees, and the targets, at each tick after a reset."""
    target = None
    for k, action in enumerate(actions):
        gyro, wanted = gyros[k], HOME + 0.5 * action
        if daemon:
            gyro = np.median([gyros[max(k - back, 0)] for back in range(3)], axis=0)
            wanted = HOME + 0.5 * 0.9 * 7.4 / np.clip(volts, 6.0, 9.5) * action
            alpha = np.array([0.7, 0.7, 0.5])
            wanted = wanted if target is None else alpha * wanted + (1 - alpha) * target
        target = wanted
        yield gyro, np.clip(target, -np.pi, np.pi)


@pytest.mark.parametrize("array", [np.array, torch.tensor])
def test_both_chains_on_numpy_and_torch_before_and_after_a_reset(array):
    rng, daemon, volts = np.random.default_rng(0), np.array([0.0, 1, 1, 1]), np.array([7.0, 5.0, 8.2, 12.0])
    chain = ControlChain(INTERFACE, lambda _, size: array(np.zeros((4, size))))
    for _ in range(2):
        chain.reset(slice(None), array(daemon[:, None]))
        gyros, actions = rng.normal(size=(4, 12, 3)), rng.normal(size=(4, 12, 3)) * 5
        expected = [list(by_hand(*robot)) for robot in zip(gyros, volts, actions, daemon, strict=True)]
        for k in range(12):
            gyro, angles = array(gyros[:, k]), array(np.ones((4, 3)))
            readings = Readings(gyro, -gyro, angles, 2 * angles, array(volts[:, None]))
            obs = np.asarray(chain.observe(readings, {"twist": 3 * angles}, array(np.full((4, 25), np.nan))))
            targets = np.asarray(chain.targets(array(actions[:, k])))
            for e in range(4):
                seen, target = expected[e][k]
                last = actions[e, k - 1] if k else np.zeros(3)
                np.testing.assert_allclose(obs[e], [*seen, *-seen, *(1 - HOME), 2, 2, 2, *last, 3, 3, 3, *[0] * 7])
                np.testing.assert_allclose(targets[e], target)
        volts = volts[::-1].copy()
