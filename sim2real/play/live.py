"""One robot under a repertoire of policies, whose commands and hardware can be changed while it runs."""

import numpy as np
import numpy.typing as npt

from sim2real.evaluate import EvalConfig
from sim2real.evaluate.simulated import SimulatedRobots, check_interface_fits
from sim2real.evaluate.trained import known_settings, trial_scenery
from sim2real.physics import Simulation
from sim2real.play.ghost import beside
from sim2real.play.ground import Ground
from sim2real.play.looks import home_bounds
from sim2real.robot.scenery import Ball, heading
from sim2real.robot.terrain import Terrain
from sim2real.runtime import Policy
from sim2real.runtime.repertoire import GAITS, Repertoire
from sim2real.runtime.switcher import Switcher

ADJUSTABLE = ("vin", "friction_scale", "backlash")
SPEED_SMOOTHING = 0.25  # [s] on the reference robot: about a stride, so that its sway does not hide the speed
ONLY = np.array([0])


class LiveRobot:
    """It starts at the home pose, facing +x. It never goes limp: after a fall its policy goes on.

    Attributes:
        twist: The commanded vx, vy [m/s] and yaw rate [rad/s]. Write to it.
        head: The head command [rad], empty if the policy takes none. Write to it.
        parameters: Those of `ADJUSTABLE` that act on these servos. They start in the middle of their ranges.
        ground: What it is put on at a reset, if its world has a terrain. Replace it with another kind.
        speed: The real twist, smoothed.
        dropped: The last move that never started, and why; see `Switcher.dropped`. Clear it.
        time: Since the last reset [s].
    """

    def __init__(self, repertoire: Repertoire, config: EvalConfig, daemon: bool) -> None:
        self.repertoire, self.config, self.daemon = repertoire, config, daemon
        interface = repertoire.resting.interface
        self._sceneries = {policy: trial_scenery(policy) for policy in repertoire.policies}
        sceneries = [scenery for scenery in self._sceneries.values() if scenery]
        scenery = min(sceneries, key=lambda found: not isinstance(found, Ball), default=None)  # A kick needs its ball.
        self.robot = config.checked_robot().among(scenery)
        self.ground = Ground(scenery, scenery.kinds[0]) if isinstance(scenery, Terrain) else None
        check_interface_fits(interface, self.robot)
        self.sim = Simulation(
            self.robot,
            config.actuator,
            config.randomization,
            1,
            config.physics,
            seed=config.seed,
            harness=config.harness,
        )
        self._servos = SimulatedRobots(self.sim, interface)
        tasks = {name: known_settings(policy) for name, policy in repertoire.moves.items()}
        self._references = {name: task and task.reference(config.checked_robot()) for name, task in tasks.items()}
        self.twist = np.zeros(3)
        self.head = np.zeros(dict(interface.layout.blocks).get("head_command", 0))
        acting = [name for name in ADJUSTABLE if name not in config.actuator.inert]
        self.parameters = {name: float(np.mean(self.sim.conditions.bounds(name))) for name in acting}
        self.reset()

    def reset(self) -> None:
        fixed = {name: np.array(value) for name, value in self.parameters.items()}
        home = self.robot.home_qpos[None]
        self.sim.reset(ONLY, self.ground.place(home, self.sim.rng) if self.ground else home, fixed)
        self._switcher = Switcher(self.repertoire, self.daemon)
        self.speed, self.time = np.zeros(3), 0.0
        self._ghost: np.ndarray | None = None
        self.dropped: tuple[str, str] | None = None
        if self.lone_skill:
            self._switcher.ask(self.lone_skill)

    def replace_first(self, policy: Policy) -> None:
        """Begin again with a later policy of the same run in place of the first."""
        first, *others = self.repertoire.policies
        self._sceneries[policy] = self._sceneries.pop(first)
        self.repertoire = Repertoire([policy, *others])
        self.reset()

    def ask(self, name: str) -> str | None:
        """Start one of the repertoire's moves once the robot has settled, or return why it cannot."""
        if name != self.lone_skill:
            return self._switcher.ask(name)
        self.reset()
        return None

    def tick(self) -> None:
        switcher = self._switcher
        targets = switcher.tick(self._servos.read(), {"twist": self.twist, "head_command": self.head})
        self.dropped = switcher.dropped or self.dropped
        if switcher.began and isinstance(ball := self._sceneries[self.repertoire.moves[switcher.began]], Ball):
            self.sim.arrays.qpos.write(ONLY, ball.place(self.qpos[None]))
            self.sim.arrays.qvel.numpy()[0, -6:] = 0.0
        if switcher.began:
            reference, (_, radius) = self._references[switcher.began], home_bounds(self.robot)
            self._ghost = None if reference is None else beside(reference, self.qpos, self.heading, radius)
        self._servos.write(targets)
        share = min(1.0, self.robot.control_dt / self.robot.scaled(SPEED_SMOOTHING, "s"))
        self.speed += (self.sim.sensors.true_twist.numpy()[0] - self.speed) * share
        self.time += self.robot.control_dt

    def adjust(self, name: str, value: float) -> None:
        """Change one of `parameters`, from now on."""
        self.parameters[name] = value
        if name == "backlash":
            self.sim.set_backlash(ONLY, value)
        else:
            self.sim.actuators.set_parameter(ONLY, name, value)

    def push(self, forward: float, left: float) -> None:
        """Add to the trunk's velocity, along and left of its heading [m/s]."""
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        self.sim.push(ONLY, np.array([[forward * cos - left * sin, forward * sin + left * cos]]))

    def let_go(self) -> None:
        """Take it off its stand, if it is on one."""
        if self.sim.harness:
            self.sim.harness.release(ONLY)

    def scaled_twist(self, twist: npt.ArrayLike) -> np.ndarray:
        """A twist for the reference robot, at this one's size."""
        return np.multiply(twist, [self.robot.scaled(1.0, unit) for unit in ("m/s", "m/s", "rad/s")])

    @property
    def lone_skill(self) -> str | None:
        """The name of a skill that is held alone. Nothing tells it when to begin, so it does at each reset."""
        alone = self.repertoire.resting.interface.role.slot == "skill"
        return next(iter(self.repertoire.moves)) if alone else None

    @property
    def doing(self) -> str:
        """As `Switcher.doing`."""
        return self._switcher.doing

    @property
    def seated(self) -> bool:
        return self._switcher.seated

    @property
    def qpos(self) -> np.ndarray:
        return np.array(self.sim.arrays.qpos.numpy()[0], float)

    @property
    def ghost(self) -> np.ndarray | None:
        """The `qpos` that the present trick aims at, beside the robot. Without a walker its last pose stays."""
        tick = self._switcher.move_ticks
        if self._ghost is None or (tick is None and self.repertoire.walker):
            return None
        return np.asarray(self._ghost[-1 if tick is None else min(tick, len(self._ghost) - 1)])

    @property
    def has_ghosts(self) -> bool:
        return any(reference is not None for reference in self._references.values())

    @property
    def heading(self) -> float:
        """From +x, to the left [rad]."""
        ((x, y),) = heading(self.qpos[None]) if np.isfinite(self.qpos).all() else ((1.0, 0.0),)
        return float(np.arctan2(y, x))

    @property
    def voltage(self) -> float:
        """On the bus [V]."""
        return float(self.sim.actuators.signals.voltage.numpy()[0])

    @property
    def stand_load(self) -> str:
        """What the stand carries of the robot's weight, in words; empty if it has let go or there is none."""
        harness = self.sim.harness
        if not harness or not harness.holding.numpy()[0]:
            return ""
        return f"carries {harness.load.numpy()[0, 2]:.2f} of {harness.weight.numpy()[0]:.2f} N"

    @property
    def state(self) -> str:
        """`up`, `fallen`, `on the stand`, what it is `doing` if that is no gait, `holding` (the output is not finite)
        or `diverged` (nor is the physics).
        """
        if not np.isfinite(self.qpos).all():
            return "diverged"
        if self._switcher.held:
            return "holding"
        if self.sim.harness and self.sim.harness.holding.numpy()[0]:
            return "on the stand"
        if self.doing not in GAITS:
            return "fallen" if self._switcher.helpless else self.doing
        return "fallen" if self._switcher.down else "up"
