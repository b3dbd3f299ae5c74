"""Decides in each tick which of a robot's policies runs, and what its commands are.

The rules are those of an onboard daemon: a skill, a ground pick or a sit comes before standing and walking. They are
stricter where a move is concerned, since every move is trained from a stance. The robot first stops and settles, no
move starts during another or on a seated robot, and a rise gets `timing.RISE_SECONDS`.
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
from sim2real.runtime.repertoire import STOPPING, Repertoire

STANDING_TWIST = 0.05  # the norm up to which a stand policy runs instead of the walker
SIT, STILL = np.array([1.0, 0.0, 0.0]), np.zeros(3)
# On the reference robot, it has settled when it has been commanded nothing and moved less than this for that long.
SETTLED_GYRO, SETTLED_JOINT_SPEED, SETTLED_SECONDS = 0.5, 1.0, 0.3  # [rad/s], [rad/s], [s]
SETTLED_COMMAND = 0.02
SETTLE_LIMIT = 5.0  # [s]
# Some walkers never stop stepping in place. At these times [s] their actions are scaled by these, and that ends it.
CALM_TIMES, CALM_SCALES = (0.8, 2.0, 4.0), (0.85, 0.85, 0.65)

Commands = Mapping[str, npt.ArrayLike]


class Switcher:
    """The control loop of one robot with a repertoire, on the daemon's chain or the raw one.

    Attributes:
        doing: In the last tick: `walk`, `stand`, `stopping`, `sit`, `rise`, `getting up`, or the name of a ground pick
            or skill.
        began: The move whose first tick that was, if any.
        dropped: The move that it gave up waiting to start in that tick, and why.
    """

    def __init__(self, repertoire: Repertoire, daemon: bool) -> None:
        self.repertoire = repertoire
        self._dt = repertoire.resting.interface.control_dt
        self._home = np.array(repertoire.resting.interface.home, np.float32)
        self._time_scale = repertoire.body.time_scale if repertoire.body else 1.0
        self._loop = ControlLoop(repertoire.resting, [daemon])
        self.reset()

    def reset(self) -> None:
        """For a robot that stands still in its home pose."""
        self._loop.reset()
        self._fall = FallWatch(self._dt, self.repertoire.body, self.repertoire.resting.interface.joints)
        self._move: Policy | None = None
        self._stage = ""  # of the move: `sit`, `rise`, or its name
        self._ticks = 0  # into that stage
        self._waiting: str | None = None  # a move that starts once the robot has settled
        self._halted = False
        self._waited, self._still = 0.0, SETTLED_SECONDS  # on the reference robot [s]
        self._starting: str | None = None
        self.doing = "walk" if self.repertoire.resting is self.repertoire.walker else "stand"
        self.began: str | None = None
        self.dropped: tuple[str, str] | None = None

    @property
    def held(self) -> bool:
        """Whether the last output was not finite, so that the targets stayed as they were."""
        return bool(self._loop.held[0])

    @property
    def move_ticks(self) -> int | None:
        """How many ticks of the present move have been done; None between moves."""
        return self._ticks if self._move else None

    @property
    def seated(self) -> bool:
        """Whether it has been asked to sit, and not yet to rise."""
        return bool(self._move) and self._stage == "sit"

    @property
    def down(self) -> bool:
        """As `FallWatch.down`."""
        return self._fall.down

    @property
    def helpless(self) -> bool:
        """Whether the robot has fallen and no policy gets it up, or none has in time. A real one should go limp."""
        return self._fall.overdue if self.repertoire.rescuer else self._fall.down

    @property
    def at_rest(self) -> bool:
        """After `halt`: whether it stands still, or has had `SETTLE_LIMIT` to."""
        return self._halted and not self._move and (self._still >= SETTLED_SECONDS or self._waited >= SETTLE_LIMIT)

    def ask(self, name: str) -> str | None:
        """Start one of the repertoire's `moves` once the robot has settled; a sit is ended by asking again.

        Return why not, if it cannot.
        """
        if self._fall.down:
            return "the robot is down"
        if self._halted or self._waiting:
            return f"the robot is stopping for the {self._waiting or 'end'}"
        if self._move is None:
            self._waiting, self._waited = name, 0.0
            self._start_if_settled()
        elif self._stage == "sit" and self.repertoire.moves[name] is self._move:
            self._stage, self._ticks = "rise", 0
        else:
            return "the robot is seated" if self._stage == "sit" else f"the {self._stage} is not over"
        return None

    def halt(self) -> None:
        """Come to stand still for good. A move is finished first, and a seated robot rises."""
        self._halted, self._waiting, self._waited = True, None, 0.0
        if self._move and self._stage == "sit":
            self._stage, self._ticks = "rise", 0

    def tick(self, readings: Readings, commands: Commands) -> np.ndarray:
        """The servo targets [rad], (1, joints). `commands` are the user's, as for `ControlLoop.tick`."""
        running = (self._move or self._loop.policy).interface.role.slot
        self._fall.update(readings, bool(self._move) and running in TIMED, running != "walk")
        self.dropped = None
        if self._waiting and (self._fall.down or self._waited >= SETTLE_LIMIT):
            self.dropped = self._waiting, "the robot is down" if self._fall.down else "the robot did not stand still"
            self._waiting = None
        if self._fall.down:
            self._move = None
        self._start_if_settled()
        self.began, self._starting = self._starting, None

        stopping = bool(self._waiting or self._halted)
        commands = self._loop.smoothed({} if stopping else commands)
        self.doing, policy, given = self._choose(commands)
        if stopping and not (self._move or self._fall.down):
            self.doing, self._waited = STOPPING, self._waited + self._dt / self._time_scale
        self._still = self._still + self._dt / self._time_scale if self._is_still(readings, commands) else 0.0
        if policy is not self._loop.policy:
            self._loop.switch(policy)
        targets = self._loop.act(readings, given)
        if self.doing == STOPPING and self._waited > CALM_TIMES[0] and not self.held:
            targets = self._home + (targets - self._home) * float(np.interp(self._waited, CALM_TIMES, CALM_SCALES))
        if self._move and self._stage != "sit":
            self._ticks += 1
            if self._ticks >= round(timing.move_seconds(self._move.interface.role) / self._dt):
                self._move = None
        return targets

    def _is_still(self, readings: Readings, commands: Commands) -> bool:
        """Only a robot with moves or at its end needs to know. Without a gait, nothing else would change its stance."""
        if not (self.repertoire.moves or self._halted):
            return False
        if self.repertoire.resting.interface.role.slot in TIMED:
            return True
        return (
            not self._move
            and all(np.abs(command).max(initial=0.0) <= SETTLED_COMMAND for command in commands.values())
            and np.abs(readings.gyro_b).max() * self._time_scale <= SETTLED_GYRO
            and np.abs(readings.joint_vel).max() * self._time_scale <= SETTLED_JOINT_SPEED
        )

    def _start_if_settled(self) -> None:
        if self._waiting and self._still >= SETTLED_SECONDS:
            self._move = self.repertoire.moves[self._waiting]
            self._stage = "sit" if self._move.interface.role.slot == "sitstand" else self._waiting
            self._starting, self._waiting, self._ticks = self._waiting, None, 0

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
