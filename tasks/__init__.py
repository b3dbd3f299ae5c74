"""What to learn. Each task has commands, reward terms and a scorecard; configs name them."""

from sim2real.registry import PROBES, SCORECARDS, TASKS

# By location, so that judging a policy does not import torch.
TASKS.register_lazily("velocity", f"{__name__}.velocity.task:VelocityTask")
SCORECARDS.register_lazily("velocity", f"{__name__}.velocity.scorecard:walking_scorecard")
PROBES.register_lazily("velocity", f"{__name__}.velocity.probe:WALKING")
