"""What to learn. Each task is one class, with its settings, scorecard and stress trials; configs name it."""

from sim2real.registry import CRITIC_INPUTS, REWARDS, TASKS, TERMINATIONS

# By location, so that judging a policy imports neither the other tasks nor the terms, which need torch.
_NAMES = ("velocity", "velocity_rough", "velstand", "sitstand", "ground_pick", "ball_kick", "imitate", "roulade")
for _name in (*_NAMES, "rollers"):
    TASKS.register_lazily(_name, f"{__name__}.{_name}.task:{_name.title().replace('_', '')}Task")
for _terms in (REWARDS, TERMINATIONS, CRITIC_INPUTS):
    _terms.defer(*(f"{__name__}.{module}" for module in ("terms", "forces", "gentleness")))
    _terms.defer(*(f"{__name__}.{name}.terms" for name in _NAMES))
