"""What a clip shows when nobody steers: a walk, each move in turn, and a fall for a robot that can get up."""

from collections import deque
from collections.abc import Callable
from functools import partial

from sim2real.play.live import LiveRobot
from sim2real.runtime import timing
from sim2real.runtime.repertoire import STOPPING, Repertoire

# The twist until each share of the walk, for the reference robot. Then it stands.
WALK = ((0.05, (0.0, 0.0, 0.0)), (0.45, (0.3, 0.0, 0.0)), (0.6, (0.0, 0.0, -1.0)), (0.9, (0.2, 0.0, 0.5)))
PAUSE = 1.0  # before the first move and after each [s]
STOP_SECONDS = 1.0  # that a walker may need besides, to settle before a move
SHOVE = -1.5  # forward [m/s]
FALL_SECONDS = 6.0

Cue = tuple[Callable[[LiveRobot], object], float]  # what to do, and how long it takes [s]


def tour_seconds(repertoire: Repertoire, walk: float) -> float:
    """The whole tour's length, with `walk` seconds for the walker, if there is one."""
    stops = STOP_SECONDS * len(repertoire.moves)
    return (walk + stops) * (repertoire.walker is not None) + sum(seconds for _, seconds in _cues(repertoire))


class Tour:
    """The walk gets what the moves leave of `seconds`. Call `steer` before each frame."""

    def __init__(self, live: LiveRobot, seconds: float) -> None:
        self._live, self._cues = live, deque(_cues(live.repertoire))
        self._walk = max(0.0, seconds - tour_seconds(live.repertoire, 0.0)) * (live.repertoire.walker is not None)
        self._due, self._seen = self._walk, 0.0

    def steer(self) -> None:
        live = self._live
        live.twist[:] = 0.0
        if live.state == "on the stand":
            return
        live.twist[:] = live.scaled_twist(next((twist for until, twist in WALK if live.time < until * self._walk), 0.0))
        if live.doing == STOPPING:  # The move's time has not begun.
            self._due += live.time - self._seen
        self._seen = live.time
        if self._cues and live.time >= self._due:
            action, seconds = self._cues.popleft()
            action(live)
            self._due = live.time + seconds


def _cues(repertoire: Repertoire) -> list[Cue]:
    if (role := repertoire.resting.interface.role).slot == "skill":  # Alone, it begins at once.
        return [(_wait, timing.move_seconds(role) + 2 * PAUSE)]
    cues: list[Cue] = []
    for name, policy in repertoire.moves.items():
        role, ask = policy.interface.role, partial(LiveRobot.ask, name=name)
        if role.slot == "sitstand":
            cues.append((ask, timing.SIT_SECONDS + PAUSE))
        cues.append((ask, timing.move_seconds(role) + PAUSE))
    if repertoire.rescuer:
        cues.append((lambda live: live.push(live.robot.scaled(SHOVE, "m/s"), 0.0), FALL_SECONDS))
    return [(_wait, PAUSE), *cues] if cues or not repertoire.walker else []


def _wait(_: LiveRobot) -> None:
    pass
