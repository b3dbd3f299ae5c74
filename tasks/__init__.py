"""What to learn. Each task has commands, reward terms and a scorecard; configs name them."""

from sim2real.registry import PROBES, SCENERIES, SCORECARDS, TASKS

# By location, so that judging a policy does not import torch.
for _name in ("velocity", "velocity_rough", "velstand", "sitstand", "ground_pick", "ball_kick"):
    TASKS.register_lazily(_name, f"{__name__}.{_name}.task:{_name.title().replace('_', '')}Task")
    _scorecard = "walking" if _name == "velocity" else _name
    SCORECARDS.register_lazily(_name, f"{__name__}.{_name}.scorecard:{_scorecard}_scorecard")
for _name in ("velocity", "velocity_rough", "velstand"):
    PROBES.register_lazily(_name, f"{__name__}.velocity.probe:WALKING")
SCENERIES.register_lazily("velocity_rough", f"{__name__}.velocity_rough.scorecard:TERRAIN")
SCENERIES.register_lazily("ball_kick", f"{__name__}.ball_kick.scorecard:BALL")
