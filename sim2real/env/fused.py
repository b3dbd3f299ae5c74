"""An environment's tick as stages on its batch, with no Python and no read-back in them.

They are traced from `Environment.tick`, so a task, a term and a reset are each written once. What the code does to
some environments by their ids, the kernels do by a mask.
"""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sim2real.compute import trace
from sim2real.compute.batch import Field
from sim2real.compute.trace.nodes import Untraceable
from sim2real.compute.trace.recorder import Recorder
from sim2real.env.config import in_use
from sim2real.env.environment import Environment
from sim2real.registry import CRITIC_INPUTS, OBSERVATIONS, REWARDS, TASKS, TERMINATIONS


class Tick:
    """Write `action`, run `stages`, and read `reward`, `done`, `timed_out` and the environment's `observations`.

    Call `begin` before a series of ticks and `settle` after it. The difficulty and the weights hold still in between.

    Attributes:
        unfused: Why the only stage is a call of the torch code; None if the tick is fused.
    """

    def __init__(self, env: Environment) -> None:
        self._env, batch = env, env.sim.batch
        self.action = Field(batch, np.zeros(env.num_actions, np.float32))
        self.reward, self.done, self.timed_out = (Field(batch, np.zeros((), np.float32)) for _ in range(3))
        self.unfused = _unmarked(env)
        self.stages: list[Any] = [self._in_torch]
        if self.unfused is None:
            try:
                with _tracing(env) as recorder:
                    figures = self._run()
                self._recording = recorder.recording(figures)
            except Exception as error:  # The torch code takes over, and there a real mistake shows.
                self.unfused = _where_and_why(error)
            else:
                self.stages = self._recording.stages

    def _run(self) -> Any:
        *values, figures = self._env.tick(self.action.torch())
        for field, value in zip((self.reward, self.done, self.timed_out), values, strict=True):
            field.torch().copy_(value)
        return figures

    @torch.no_grad()
    def _in_torch(self) -> None:
        self._env.account(self._run(), ticks=1)

    def begin(self) -> None:
        if self.unfused is None:
            live = [self._env.sim.difficulty, self._env.raised_mean, *self._env.weight_factors.values()]
            self._recording.settings.copy_(torch.tensor(live, device="cpu"), non_blocking=True)

    def settle(self, ticks: int) -> None:
        """Bring the metrics and the curriculum up to date. On a GPU, this waits for the ticks."""
        if self.unfused is None:
            self._env.account(self._recording.take_figures(ticks), ticks)


def _unmarked(env: Environment) -> str | None:
    """The first piece of a user's that is not `fusable`. A trace would freeze whatever it keeps in Python."""
    c = env.config
    pieces = [(TASKS, c.name, TASKS[c.name])]
    pieces += [(REWARDS, name, REWARDS[name]) for name in in_use(c.rewards)]
    pieces += [(TERMINATIONS, name, TERMINATIONS[name]) for name in in_use(c.terminations)]
    pieces += [(OBSERVATIONS, name, OBSERVATIONS[name].function) for name in in_use(c.observations)]
    pieces += [(CRITIC_INPUTS, name, CRITIC_INPUTS[name][0]) for name in c.critic_inputs]
    for registry, name, piece in pieces:
        if registry.plugin_of(name) and not getattr(piece, "__dict__", {}).get("is_fusable"):
            return f"the {registry.kind} '{name}' is not marked @fusable"
    return None


@contextmanager
def _tracing(env: Environment) -> Iterator[Recorder]:
    """Afterwards, no attribute holds a symbolic value."""
    sim, recorder = env.sim, Recorder(env.sim.batch, env.stream)
    before = [(vars(owner), dict(vars(owner))) for owner in (env, sim, env.task, env.chain, env.state)]
    held = [(value, value.copy()) for value in vars(env.task).values() if isinstance(value, dict)]
    try:
        with torch.no_grad(), recorder:
            env.rng = sim.rng = recorder.rng  # type: ignore[assignment]
            sim.difficulty = recorder.live(sim.difficulty)
            env.raised_mean = recorder.live(env.raised_mean)
            env.weight_factors = {name: recorder.live(factor) for name, factor in env.weight_factors.items()}
            yield recorder
    finally:
        for now, then in [*before, *held]:
            now.clear()
            now.update(then)


def _where_and_why(error: Exception) -> str:
    """The last line of ours or of the user's that the trace reached."""
    libraries = [Path(module.__file__ or "").parent for module in (trace, np, torch)]
    frames = traceback.extract_tb(error.__traceback__)
    frame = [each for each in frames if not any(map(Path(each.filename).is_relative_to, libraries))][-1]
    why = error if isinstance(error, Untraceable) else f"it cannot be traced ({str(error).splitlines()[0].strip()})"
    return f"in {frame.name}, {Path(frame.filename).name} line {frame.lineno}, {why}"
