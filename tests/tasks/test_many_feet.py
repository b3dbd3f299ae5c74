from types import SimpleNamespace

import pytest
import torch

from sim2real.tasks.velocity.terms import flight_time


@pytest.mark.parametrize(
    ("down", "earned"),
    [((1, 1), 0), ((0, 1), 1), ((0, 0), 0), ((0, 1, 1, 1), 0.5), ((0, 1, 1, 0), 1), ((0, 0, 0, 1), 0)],
)
def test_steps_pay_in_full_only_with_half_of_the_feet_in_flight(down, earned):
    contact = torch.tensor([down], dtype=torch.float32)
    state = SimpleNamespace(foot_contact=contact, foot_time=torch.full_like(contact, 0.2))
    env = SimpleNamespace(state=state, task=SimpleNamespace(moving=torch.ones(1)))
    assert flight_time(env, enough=0.1, longest=0.3).item() == earned
