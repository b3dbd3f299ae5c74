"""The encoders' noise is Warp's own, on lanes and on plain floats."""

import numpy as np
import pytest
import warp as wp
from engine_cases import simulation


@wp.kernel
def _draw(seeds: wp.array2d[wp.uint32], first: wp.array2d[float]):
    e, j = wp.tid()
    state = seeds[e, j]
    first[e, j] = wp.randf(state, -1.0, 1.0)
    wp.randf(state)
    seeds[e, j] = state


@pytest.mark.parametrize("lanes", [1, 8])
@pytest.mark.parametrize("only_fresh", [False, True])
def test_the_encoders_draw_what_randf_draws(lanes, only_fresh):
    sim = simulation("aba", 16, lanes=lanes)
    sensors, seeds = sim.sensors, sim.batch.fields["sensors/joint_seed"]
    before, last = seeds.numpy().copy(), sensors.joint_pos.numpy().copy()
    states, draws = wp.array(before, device="cpu"), wp.zeros(before.shape, device="cpu")
    wp.launch(_draw, before.shape, [states, draws], device="cpu")

    sim.arrays.fresh.write(np.array([2, 9]), 1.0)
    sim.batch.program(sensors.stages(only_fresh))()
    read = sim.arrays.fresh.numpy()[:, None] >= only_fresh
    exact = sensors.true_joint_pos.numpy() + sim.parameters["encoder_bias"].numpy()
    noisy = exact + sim.conditions.joint_pos_noise * draws.numpy()
    assert sim.conditions.joint_pos_noise > 1e-4
    np.testing.assert_array_equal(seeds.numpy(), np.where(read, states.numpy(), before))
    np.testing.assert_allclose(sensors.joint_pos.numpy(), np.where(read, noisy, last), rtol=0, atol=3e-7)
