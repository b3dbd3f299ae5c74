import pytest
from made_policies import head_follower

from sim2real.cli.conditions import conditions_for
from sim2real.play.live import LiveRobot
from sim2real.runtime import Policy


@pytest.fixture
def make_live():
    def make(*overrides, content=None, daemon=False):
        policy = Policy(content or head_follower(), "theirs.onnx")
        return LiveRobot(policy, conditions_for(policy, overrides), daemon)

    return make
