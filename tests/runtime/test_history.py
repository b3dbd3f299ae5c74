"""Observation histories, against a queue for each term as mjlab and Isaac Lab keep one."""

from collections import deque

import numpy as np
import onnx
import pytest
import torch
from foreign_policies import HOME, foreign_policy, mjlab_metadata
from made_policies import linear_policy
from onnx import TensorProto, helper

from sim2real.actuators import BacklashEncoderBamActuator
from sim2real.deploy.bundle.daemon import objection
from sim2real.interface import Readings
from sim2real.runtime import ControlLoop, Policy

SIZES = (3, 3, 14, 14, 14, 3)

SERVOS = BacklashEncoderBamActuator(params="xl330/m6")


def check_against_queues(content, network, lengths, by_tick=False, scales=(1,) * 6):
    """Two robots over two episodes. `network(obs, first)` is the file's graph."""
    rng, loop = np.random.default_rng(0), ControlLoop(Policy(content, "theirs.onnx"), [False, False])
    for _ in range(2):
        loop.reset()
        queues, action = [deque(maxlen=max(length, 1)) for length in lengths], np.zeros((2, 14))
        for tick in range(7):
            gyro, gravity, angles, speeds, twist = (rng.normal(size=(2, size)) for size in (3, 3, 14, 14, 3))
            terms = (gyro, gravity, angles - HOME, speeds, action, twist)
            for queue, term, scale in zip(queues, terms, scales, strict=True):
                queue.extend([term * scale] * (1 if queue else queue.maxlen))
            stacks = [np.stack(queue, axis=1) for queue in queues]
            obs = np.dstack(stacks).reshape(2, -1) if by_tick else np.hstack([s.reshape(2, -1) for s in stacks])
            action = network(obs, tick == 0)
            targets = loop.tick(Readings(gyro, gravity, angles, speeds, np.full((2, 1), 7.4)), {"twist": twist})
            np.testing.assert_allclose(targets, HOME + action, atol=1e-4)


@pytest.mark.parametrize("key", ["observation_terms_history_length", "observation_history_lengths"])
@pytest.mark.parametrize("lengths", [(3,) * 6, (5, 0, 2, 1, 4, 0)])
def test_each_term_has_its_own_row_oldest_first_and_begins_filled_with_the_first_reading(key, lengths):
    scales = (0.25, 1, 1, 0.05, 1, 2)
    weight = np.random.default_rng(1).normal(size=(np.maximum(lengths, 1) @ SIZES, 14)) * 0.03
    lists = {key: lengths, "observation_terms_scale": scales, "observation_terms_flatten_history_dim": [True] * 6}
    metadata = mjlab_metadata(51, **{key: ",".join(f"{x:.3f}" for x in values) for key, values in lists.items()})
    content = linear_policy(weight, metadata=metadata)
    check_against_queues(content, lambda obs, _: obs @ weight, lengths, scales=scales)
    assert "history" in objection(Policy(content, "theirs.onnx"), SERVOS)


@pytest.mark.parametrize("flat_input", [False, True])
def test_a_history_that_is_not_flattened_goes_tick_by_tick(flat_input):
    weight = np.random.default_rng(1).normal(size=(153, 14)) * 0.03
    lists = {"observation_terms_history_length": "3.000", "observation_terms_flatten_history_dim": "0.000"}
    metadata = mjlab_metadata(51, **{key: ",".join([entry] * 6) for key, entry in lists.items()})
    model = onnx.load_from_string(linear_policy(weight, metadata=metadata))
    if not flat_input:
        model.graph.node.insert(0, helper.make_node("Flatten", ["ticks"], ["obs"]))
        model.graph.input[0].CopyFrom(helper.make_tensor_value_info("ticks", TensorProto.FLOAT, [1, 3, 51]))
    check_against_queues(model.SerializeToString(), lambda obs, _: obs @ weight, [3] * 6, by_tick=True)


@pytest.mark.parametrize("symbolic", [False, True])
def test_an_lstm_may_have_a_history_too(symbolic):
    model, content = foreign_policy(102, "lstm", symbolic, observation_terms_history_length="2")

    def network(obs, first):
        if first:
            model.reset()
        return model({"obs": torch.tensor(obs, dtype=torch.float32)}).detach().numpy()

    check_against_queues(content, network, [2] * 6)


def test_a_reading_that_is_not_finite_does_not_stay_in_the_history():
    loop = ControlLoop(Policy(foreign_policy(153, observation_terms_history_length="3")[1], "theirs.onnx"), [False])
    sound = Readings(*(np.ones((1, size)) for size in (3, 3, 14, 14, 1)))
    first = loop.tick(sound, {})
    loop.tick(Readings(np.full((1, 3), np.nan), *list(vars(sound).values())[1:]), {})
    assert loop.held[0]
    np.testing.assert_array_equal(loop.tick(sound, {}), first)
    assert not loop.held[0]
