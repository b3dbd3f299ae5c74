"""Decides in each tick which of a robot's policies runs, and what its commands are.

The rules are those of an onboard daemon: a skill, a ground pick or a sit comes before standing and
walking. Two are stricter, since every move is trained from a stance: no move starts during another or on a seated
robot, and a rise gets `timing.RISE_SECONDS`.
"""

from collections.abc import Mapping

import numpy as np
import numpy.typing as npt

from sim2real.interface import Readings
from sim2real.interface.commands import as_on_the_robot
from sim2real.interface.role import TIMED
from sim2real.runtime import timing
from sim2real.runtime.falls import FallWatch
from sim2real.runtime.loop import ControlLoop
from sim2real.runtime.policy import Policy
from sim2real.runtime.repertoire import Repertoire

STANDING_TWIST = 0.05  # the norm up to which a stand policy runs instead of the walker
SIT, STILL = np.array([1.0, 0.0, 0.0]), np.zeros(3)

Commands = Mapping[str, npt.ArrayLike]


class Switcher:
    """The control loop of one robot with a repertoire, on the daemon's chain or the raw one.

    Attributes:
        doing: In the last tick: `walk`, `stand`, `sit`, `rise`, `getting up`, or the name of a ground pick or skill.
    """

    def __init__(self, repertoire: Repertoire, daemon: bool) -> None:
        self.repertoire = repertoire
        self._dt = repertoire.resting.interface.control_dt
        self._loop = ControlLoop(repertoire.resting, [daemon])
        self.reset()

    def reset(self) -> None:
        self._loop.reset()
        self._fall = FallWatch(self._dt)
        self._move: Policy | None = None
        self._stage = ""  # of the move: `sit`, `rise`, or its name
        self._ticks = 0  # into that stage
        self.doing = "walk" if self.repertoire.resting is self.repertoire.walker else "stand"

    @property
    def held(self) -> bool:
        """Whether the last output was not finite, so that the targets stayed as they were."""
        return bool(self._loop.held[0])

    @property
    def helpless(self) -> bool:
        """Whether the robot has fallen and no policy gets it up, or none has in time. A real one should go limp."""
        return self._fall.overdue if self.repertoire.rescuer else self._fall.down

    def ask(self, name: str) -> str | None:
        """Start one of the repertoire's `moves`; a sit is ended by asking again. Return why not, if it cannot."""
        policy = self.repertoire.moves[name]
        if self._fall.down:
            return "the robot is down"
        if self._move is None:
            self._stage = "sit" if policy.interface.role.slot == "sitstand" else name
        elif self._stage == "sit" and policy is self._move:
            self._stage = "rise"
        else:
            return "the robot is seated" if self._stage == "sit" else f"the {self._stage} is not over"
        self._move, self._ticks = policy, 0
        return None

    def tick(self, readings: Readings, commands: Commands) -> np.ndarray:
        """The servo targets [rad], (1, joints). `commands` are the user's, as for `ControlLoop.tick`."""
        bending = self._move is not None and self._move.interface.role.slot in TIMED
        self._fall.update(float(readings.gravity_b[0, 2]), bending)
        if self._fall.down:
            self._move = None
        self.doing, policy, given = self._choose(self._loop.smoothed(commands))
        if policy is not self._loop.policy:
            self._loop.switch(policy)
        targets = self._loop.act(readings, given)
        if self._move and self._stage != "sit":
            self._ticks += 1
            if self._ticks >= round(timing.move_seconds(self._move.interface.role) / self._dt):
                self._move = None
        return targets

    def _choose(self, commands: Commands) -> tuple[str, Policy, Commands]:
        """What the robot does, under which policy, and with which commands."""
        walker, resting, rescuer = self.repertoire.walker, self.repertoire.resting, self.repertoire.rescuer
        if self._fall.down and rescuer:
            return "getting up", rescuer, {}
        if self._move:
            return self._stage, self._move, _encoded(self._move, commands, self._stage == "sit", self._ticks * self._dt)
        if walker is None:
            ended = timing.move_seconds(resting.interface.role)
            return "stand", resting, _encoded(resting, {**commands, "twist": STILL}, False, ended)
        if walker is resting or np.linalg.norm(np.asarray(commands.get("twist", 0.0))) > STANDING_TWIST:
            return "walk", walker, commands
        return "stand", resting, commands


def _encoded(policy: Policy, commands: Commands, sit: bool, time: float) -> Commands:
    """The commands of a policy's role, `time` [s] into its move."""
    sources = policy.interface.sources
    flags = {name: SIT if sit else STILL for name, source in sources.items() if source == "flag"}
    return as_on_the_robot(sources, policy.interface.role, {**commands, **flags}, time)
