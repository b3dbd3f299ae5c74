import pytest
from made_policies import head_follower

from sim2real.experiments.conditions import conditions_for
from sim2real.play.live import LiveRobot
from sim2real.runtime import Policy
from sim2real.runtime.repertoire import Repertoire


@pytest.fixture
def make_live():
    def make(*overrides, content=None, daemon=False, others=()):
        policy = Policy(content or head_follower(), "theirs.onnx")
        repertoire = Repertoire([policy, *(Policy(other, "other.onnx") for other in others)])
        return LiveRobot(repertoire, conditions_for(policy, overrides), daemon)

    return make
