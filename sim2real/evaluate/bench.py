"""Runs a policy through trials and records what happened. A trial is never reset, whatever happens in it."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from sim2real.actuators.kinds import AnyActuator
from sim2real.actuators.rating import Rating
from sim2real.compute.batch import Field
from sim2real.evaluate.foreign import on_robot
from sim2real.evaluate.gentleness import Loads, Tally
from sim2real.evaluate.limp import IN_CONTROL, Limp
from sim2real.evaluate.simulated import SimulatedRobots
from sim2real.evaluate.stand import Lowerings, OnlyStand
from sim2real.interface.commands import as_on_the_robot
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.physics.measures import Measures
from sim2real.physics.simulation import Place, check_setup
from sim2real.robot import Robot, RobotConfig
from sim2real.robot.scenery import Scenery
from sim2real.runtime import ControlLoop, Policy
from sim2real.runtime.recording import Recorder
from sim2real.settings import Settings

CHAINS = ("raw", "daemon")
LANDING = 0.2  # A trial begins with a small drop, which is not the policy's doing [s].
Schedule = Callable[[float], Mapping[str, np.ndarray]]  # time [s] -> the command blocks, each (trials, size)


class EvalConfig(Settings):
    """The robot and the conditions that a policy is judged on."""

    robot: RobotConfig
    actuator: AnyActuator
    randomization: Randomization
    physics: PhysicsConfig
    seed: Annotated[int, pydantic.Field(ge=0)]
    harness: OnlyStand | None = None

    def portable(self) -> Self:
        """For files that are shared: without the folders of this machine."""
        return self.model_copy(update={"robot": self.robot.portable()})

    def checked_robot(self) -> Robot:
        robot = Robot(self.robot, self.actuator.backlash)
        check_setup(robot, self.actuator, self.randomization)
        self.physics.choose(robot.model)
        return robot


@dataclass(frozen=True)
class Trace:
    """True values after every tick, each (ticks, trials, ...). Joints are in the robot's order."""

    twist: np.ndarray  # along and left of the heading [m/s]; yaw rate [rad/s]
    gravity_b: np.ndarray
    height: np.ndarray  # of the trunk above the ground [m]
    joint_pos: np.ndarray  # [rad]
    action: np.ndarray  # in the policy's order
    foot_pos_w: np.ndarray  # [m], (ticks, trials, feet, 3)
    foot_vel_w: np.ndarray  # [m/s]
    foot_contact: np.ndarray  # bool
    body_contact: np.ndarray  # bool: a link that is not a foot is on the ground
    self_contacts: np.ndarray
    duty: np.ndarray
    current: np.ndarray  # [A]
    voltage: np.ndarray  # on the bus [V]
    qpos: np.ndarray  # MuJoCo's
    qvel: np.ndarray
    site_pos_w: np.ndarray  # [m], (ticks, trials, sites, 3)

    def __getitem__(self, index: Any) -> "Trace":
        """Some of the ticks and trials."""
        return Trace(**{name: values[index] for name, values in vars(self).items()})


class Bench:
    """The simulated robots of one `EvalConfig`. The same trials give the same draws, whichever policy runs.

    With `record`, each trial's log is written into that folder, numbered in the order of the trials.

    Attributes:
        rating: What the robot's servos can do.
        loads: What each call of `run` or `ticks` has asked of them.
    """

    def __init__(self, config: EvalConfig, record: Path | None = None) -> None:
        self.config = config
        self.robot = config.checked_robot()
        self.unsolved_steps = 0
        self.lowerings = Lowerings()
        servos = config.actuator.declare(self.robot.servos)[: len(self.robot.joints)]
        self.rating = Rating.of(servos, self.robot.config.battery.voltage)
        self.loads: list[Loads] = []
        self._simulations: dict[tuple[int, Scenery | None], Simulation] = {}
        self._record, self._trials = record, 0

    def chains(self, policy: Policy) -> tuple[str, ...]:
        """The action chains to judge `policy` on: `raw`, and `daemon` if its robot has one."""
        return on_robot(policy, self.robot).interface.chains if self.robot.daemon else CHAINS[:1]

    def run(
        self,
        policy: Policy,
        schedule: Schedule,
        daemon: np.ndarray,
        seconds: float,
        keep: Collection[str] = (),
        **options: Any,
    ) -> Trace:
        """One trial for each entry of `daemon`, which says whether it is on the daemon's chain. See `ticks`.

        On a robot without a daemon, every trial is on the raw chain. The policy gets the commands that a robot would
        give it: a phase runs by itself, and a block that no robot fills is zero, whatever `schedule` has.

        Args:
            keep: To save memory, the only fields of the trace to record. The others are empty.
        """
        samples = [
            {
                name: values.copy() if name in (keep or (name,)) else np.empty((len(values), 0))
                for name, values in vars(now).items()
            }
            for now in self.ticks(policy, schedule, daemon, seconds, **options)
        ]
        return Trace(**{name: np.stack([sample[name] for sample in samples]) for name in samples[0]})

    def ticks(
        self,
        policy: Policy,
        schedule: Schedule,
        daemon: np.ndarray,
        seconds: float,
        fixed: Mapping[str, np.ndarray] | None = None,
        pushes: Mapping[int, np.ndarray] | None = None,
        place: Place | None = None,
        react: Callable[[Simulation, Trace], None] | None = None,
        scenery: Scenery | None = None,
        limp: Limp | None = None,
        counts: Callable[[Trace, float], np.ndarray | bool] | None = None,
    ) -> Iterator[Trace]:
        """The same trials a tick at a time, without the axis of time. The next tick overwrites the values.

        Args:
            fixed: Physical parameters to set instead of drawing, each (trials, 1).
            pushes: By tick, what to add to each trunk's velocity along the world's x and y [m/s], (trials, 2).
            place: Changes the starting poses, which are standing, at any heading. It may return velocities too.
            react: Is called after each tick, and may change the simulation.
            scenery: What is in the robot's world in these trials.
            limp: Takes the robots that fall from the policy, and hands them back, as the daemon does.
            counts: Given a tick and its time, where that adds to `loads`. The first moments and a limp never do.
        """
        policy = on_robot(policy, self.robot)
        interface, dt = policy.interface, self.robot.control_dt
        daemon = np.logical_and(daemon, "daemon" in self.chains(policy))
        sim = self._fresh_simulation(len(daemon), fixed, place, scenery)
        measures = Measures(sim, Field.numpy, np.asarray)
        robots, loop = SimulatedRobots(sim, policy.interface), ControlLoop(policy, daemon)
        tally, landed = Tally(measures, self.rating, dt), self.robot.ticks(self.robot.scaled(LANDING, "s"))
        self.loads.append(tally.loads)
        numbers = range(self._trials, self._trials + len(daemon))
        paths = [self._record / f"trial_{number:03}.jsonl" for number in numbers] if self._record else []
        self._trials = numbers.stop
        with Recorder(paths, policy, daemon, "eval") if paths else nullcontext() as log:
            ticks = itertools.count()

            def advance(asked: Mapping[str, np.ndarray], time: float) -> None:
                tick, readings = next(ticks), robots.read()
                commands = as_on_the_robot(interface.sources, interface.role, asked, time)
                if limp:
                    loop.restart(limp.watch(sim, readings, time))
                targets = loop.tick(readings, commands)
                if limp:
                    targets = limp.targets(targets, np.array(interface.home))
                if log:  # Before the step: the readings are views of the simulation.
                    log.add(tick, tick * dt, readings, commands, targets)
                robots.write(targets)

            if sim.harness:
                self.lowerings.lower(sim, lambda: advance({}, 0.0))
            for tick in range(self.robot.ticks(seconds)):
                if pushes and tick in pushes:
                    sim.push(np.arange(len(daemon)), pushes[tick])
                advance(schedule(tick * dt), tick * dt)
                now = _sample(measures, loop)
                in_control = np.full(len(daemon), tick >= landed) & (limp.stage == IN_CONTROL if limp else True)
                asked = robots.in_the_robots_order(loop.chain.last_action * interface.action_scales)
                tally.add(asked, in_control & (counts(now, tick * dt) if counts else True))
                if react:
                    react(sim, now)
                yield now
        self.unsolved_steps += int(np.nansum(sim.arrays.unsolved.numpy()))

    def _fresh_simulation(
        self, count: int, fixed: Mapping[str, np.ndarray] | None, place: Place | None, scenery: Scenery | None
    ) -> Simulation:
        c = self.config
        if (count, scenery) not in self._simulations:
            self._simulations[count, scenery] = Simulation(
                self.robot.among(scenery), c.actuator, c.randomization, count, c.physics, harness=c.harness
            )
        sim = self._simulations[count, scenery]
        sim.rng = np.random.default_rng([c.seed, count])
        sim.arrays.unsolved.write(slice(None), 0.0)
        sim.reset(np.arange(count), fixed=fixed, place=place)
        return sim


def _sample(m: Measures, loop: ControlLoop) -> Trace:
    derived = {
        "action": loop.chain.last_action,
        "foot_pos_w": m.at_feet(m.site_pos_w),
        "foot_vel_w": m.at_feet(m.site_vel_w),
        "foot_contact": m.force_on_feet() > 0,
        "body_contact": m.force_off_feet() > 0,
    }
    return Trace(**derived, **{name: getattr(m, name) for name in Trace.__annotations__.keys() - derived.keys()})
