"""One tick of control: readings and commands in, servo targets out."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import numpy.typing as npt

from sim2real.interface import ControlChain, Readings
from sim2real.runtime.policy import Policy


class ControlLoop:
    """Runs `policy` on a batch of robots. `daemon` says for each whether it is on the daemon's chain or the raw one.

    A policy's memory, an LSTM's or an observation history, is kept here, one for each robot. `reset` clears it, and so
    does a tick that is held.

    Attributes:
        observation: The policy's last input.
        held: Where its last output was not finite, so that the targets stayed as they were.
    """

    def __init__(self, policy: Policy, daemon: npt.ArrayLike) -> None:
        self.policy = policy
        self._daemon = np.array(daemon, np.float32).reshape(-1, 1)
        count = len(self._daemon)
        self._state = cache(lambda _, size: np.zeros((count, size), np.float32))  # by name, so it outlasts a `switch`
        self.chain = ControlChain(policy.interface, self._state)
        self.observation = np.zeros((count, policy.interface.layout.size), np.float32)
        self.reset()

    def reset(self) -> None:
        self.chain.reset(slice(None), self._daemon)
        self._memory = self.policy.new_memory(len(self._daemon))
        self._commands: dict[str, np.ndarray] = {}
        self._targets = np.tile(np.array(self.policy.interface.home, np.float32), (len(self._daemon), 1))
        self.held = np.zeros(len(self._daemon), bool)

    def restart(self, where: np.ndarray) -> None:
        """Forget the filters, the last action and the memory of the robots `where`."""
        self.chain.reset(where, self._daemon[where])
        self._memory[where] = 0.0

    def switch(self, policy: Policy) -> None:
        """Go on under a policy with the same joints and layout. Only the memory is cleared."""
        self.policy, self.chain = policy, ControlChain(policy.interface, self._state)
        self._memory = policy.new_memory(len(self._daemon))

    def tick(self, readings: Readings, commands: Mapping[str, npt.ArrayLike]) -> np.ndarray:
        """The servo targets [rad]. `commands` holds blocks of the observation, such as `twist`; others are zero."""
        given: dict[str, npt.ArrayLike] = dict(self.smoothed(commands))
        for name, source in self.policy.interface.sources.items():
            if source in ("flag", "phase"):  # These are the daemon's own, not a client's.
                given[name] = commands.get(name, 0.0)
        return self.act(readings, given)

    def smoothed(self, commands: Mapping[str, npt.ArrayLike]) -> Mapping[str, np.ndarray]:
        """The first half of a tick: a client's commands as the chain passes them on."""
        rate = 1 + self._daemon * (self.chain.filters.command_lowpass - 1)
        for name in {*commands, *self._commands}:
            current = self._commands.get(name, 0.0)
            self._commands[name] = current + (np.asarray(commands.get(name, 0.0)) - current) * rate
        return self._commands

    def act(self, readings: Readings, commands: Mapping[str, npt.ArrayLike]) -> np.ndarray:
        """The second half: the servo targets [rad] for commands that the policy sees as they are."""
        action = self.policy(self.chain.observe(readings, commands, self.observation), self._memory)

        self.held = np.zeros(len(action), bool)
        if self._hold_unless_finite(action, self.observation, self._memory):
            action = np.where(self.held[:, None], 0.0, action)
        targets = self.chain.targets(action)
        if self._hold_unless_finite(targets):
            targets = np.where(self.held[:, None], self._targets, targets)
            self.restart(self.held)  # Or the filters would carry the fault on.
        self._targets = targets
        return targets

    def _hold_unless_finite(self, *arrays: np.ndarray) -> bool:
        """Add to `held` the robots with a value that is not finite, and return whether any is held."""
        for values in arrays:
            if np.count_nonzero(finite := np.isfinite(values)) < values.size:  # `all` costs more on cold caches.
                self.held |= ~finite.reshape(len(self.held), -1).all(axis=1)
        return bool(np.count_nonzero(self.held))
