"""One step of `aba` against one of MuJoCo, and its independence of lanes and threads."""

from collections import Counter

import mujoco
import numpy as np
import pytest
from aba_cases import add_random_tree, compare_step, on_a_floor, started, with_its_draws
from engine_cases import EVERYONE, flail, simulation
from random_trees import random_poses

WARM_START = ("aba/load", "aba/slack")


def test_one_step_is_mujocos_on_5000_states_of_randomized_robots():
    sim, rng, seen = simulation("aba", 32, threads=1, self_collision=False), np.random.default_rng(0), Counter()
    sim.reset(np.arange(0, 32, 2))
    models = [with_its_draws(sim, e) for e in range(32)]
    for model, _ in models:
        model.geom_conaffinity[model.geom_bodyid > 0] = 0
    actuate, advance = sim.batch.program(sim.actuators.stages), sim.batch.program(sim.engine.step(True))
    vigour = np.geomspace(0.01, 1.5, 32)[:, None]  # from standing still to thrashing on the ground
    for k in range(340):
        if k % 30 == 0:
            flail(sim, rng, vigour)
        actuate()
        if k % 2:
            seen += compare_step(models, sim.arrays, advance)
        else:
            advance()
    assert seen["states"] >= 5000
    for kind in ("box", "capsule", "sticking", "sliding", "limit", "backlash"):
        assert seen[kind] >= 100, seen


@pytest.mark.parametrize("floating", [True, False])
def test_one_step_is_mujocos_on_random_trees(floating):
    rng, seen, count = np.random.default_rng(floating), Counter(), 32
    for _ in range(8):
        add_random_tree(spec := on_a_floor(), rng, floating, conaffinity=0)
        qpos = random_poses(rng, model := spec.compile(), count)
        if floating:
            qpos[:, 2] = rng.uniform(0.05, 0.15, count)
        arrays, step = started(model, qpos, rng.normal(size=(count, model.nv)) * 0.3)
        arrays.effort.write(EVERYONE, rng.normal(size=(count, model.nv)) * 0.1)
        for _ in range(3):
            seen += compare_step([(model, mujoco.MjData(model))] * count, arrays, step)
            for _ in range(20):
                step()
    for kind in ("sphere", "capsule", "box", "sticking", "sliding", "limit"):
        assert seen[kind] >= 50, seen


def pushed_about(**physics):
    """37 robots fill no lane or thread evenly."""
    return simulation("aba", 37, ("randomization=wide", "randomization.push_interval_range=[0.1,0.3]"), **physics)


def thrashed(**physics):
    """The state after falls, pushes and a reset of some."""
    sim, rng = pushed_about(**physics), np.random.default_rng(0)
    for k in range(40):
        flail(sim, rng, 0.5)
        sim.step()
        if k == 20:
            sim.reset(np.array([0, 17, 36]))
    assert np.isfinite(sim.arrays.qpos.numpy()).all() and sim.arrays.qpos.numpy()[:, 2].min() < 0.07
    return sim.state_dict()["fields"]


@pytest.mark.parametrize(("lanes", "threads"), [(4, 2), (8, 3), (16, 7)])
def test_the_number_of_threads_changes_no_bit(lanes, threads):
    np.testing.assert_equal(thrashed(lanes=lanes, threads=threads), thrashed(lanes=lanes, threads=1))


@pytest.mark.parametrize("lanes", [4, 16])
def test_the_lane_width_changes_only_the_rounding(lanes):
    """The compiler chooses for each width which products to fuse with sums."""
    ours, theirs, rng = pushed_about(lanes=lanes, threads=1), pushed_about(lanes=8, threads=1), np.random.default_rng(0)
    steps = [sim.batch.program([*sim.actuators.stages, *sim.engine.step(True)]) for sim in (ours, theirs)]
    for _ in range(40):
        flail(theirs, rng, 0.5)
        theirs.step()
        ours.load_state_dict(theirs.state_dict())
        for step in steps:
            step()
        for name, tolerance in {"effort": 1e-6, "friction": 1e-6, "qpos": 1e-6, "qvel": 2e-4}.items():
            np.testing.assert_allclose(*(getattr(s.arrays, name).numpy() for s in (ours, theirs)), atol=tolerance)


def test_a_warm_start_saves_sweeps_and_leaves_the_minimum():
    warm, cold = (simulation("aba", 32, threads=1) for _ in range(2))
    steps = [sim.batch.program([*sim.actuators.stages, *sim.engine.step(True)]) for sim in (warm, cold)]
    rng, sweeps = np.random.default_rng(0), np.zeros(2)
    for _ in range(40):
        flail(warm, rng)
        warm.step()
        cold.load_state_dict(warm.state_dict())
        for name in WARM_START:
            cold.batch.fields[name].write(EVERYONE, 0.0)
        for step in steps:
            step()
        sweeps += [sim.engine.sweeps.numpy().mean() for sim in (warm, cold)]
        np.testing.assert_allclose(warm.arrays.qvel.numpy(), cold.arrays.qvel.numpy(), atol=2e-4)
    assert sweeps[0] < 0.95 * sweeps[1]


def test_a_reset_forgets_the_warm_start_of_its_environments_alone():
    sim = simulation("aba", 8)
    for name in WARM_START:
        sim.batch.fields[name].write(EVERYONE, np.nan)
    sim.reset(np.array([3]))
    for name in WARM_START:
        values = sim.batch.fields[name].numpy()
        assert not values[3].any() and np.isnan(np.delete(values, 3, axis=0)).all()
    sim.step()
    assert np.isfinite(sim.arrays.qpos.numpy()).all() and not sim.arrays.unsolved.numpy().any()
