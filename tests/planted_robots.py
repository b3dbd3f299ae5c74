"""Virtual Microducks in MuJoCo with planted values, and their logs as `drive` writes them.

Besides noise, quantisation, tick jitter and lost readings, they have what the fit's model lacks: encoders that are
off-centre, windings whose resistance rises as they warm, a battery that drains and sags with its current, and physics
at twice the rate. The planted values go in through the servos' own fits and the simulation's parameters.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from sim2real.actuators import BacklashEncoderBamActuator, ServoFit
from sim2real.evaluate.trained import trained_robot
from sim2real.interface import Readings
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.physics.harness import Stand
from sim2real.robot import Robot
from sim2real.robot.backlash import NOMINAL_PLAY
from sim2real.runtime import ControlLoop, Policy
from sim2real.runtime.bodies import shipped_bodies
from sim2real.runtime.recording import Recorder
from sim2real.runtime.routine import ROUTINE, ROUTINE_EFFORT, Routine

DT = 0.0025  # [s]
PERIODS = {7: 0.17, 8: 0.65, 9: 0.17, 16: 0.01}  # a tick's length in steps, and how often
LOST = 0.01  # of the readings
COUNT = 2 * np.pi / 4096  # [rad]
ECCENTRICITY = 0.003  # [rad]
CAPACITY, TO_AIR, ROOM = 12.0, 20.0, 25.0  # of a servo [J/K, K/W, degrees Celsius]
COPPER = 0.0039  # [1/K]
FAULTS = {"friction_scale": 2.0, "resistance_scale": 1.4, "backlash": 3.0}


@dataclass
class Planted:
    """`values` are by the names of the fit's parameters."""

    values: dict
    bad: str
    fault: str
    wire_resistance: float
    seed: int

    @classmethod
    def draw(cls, seed, **given):
        rng, joints = np.random.default_rng([19, seed]), Policy.load("velocity").interface.joints
        between = rng.uniform

        def servos(low, high, scatter):
            return np.exp(between(np.log(low), np.log(high))) * between(1 - scatter, 1 + scatter, len(joints))

        added = between(0.0, 0.2) * 0.737
        values = {
            "friction_scale": servos(0.6, 2.0, 0.08),
            "damping_scale": servos(0.7, 1.4, 0.1),
            "kt_scale": servos(0.93, 1.07, 0.02),
            "resistance_scale": servos(0.92, 1.08, 0.03),
            "backlash": servos(0.6, 1.3, 0.2) * NOMINAL_PLAY,
            "encoder_bias": between(-0.012, 0.012, len(joints)),
            "armature_scale": between(0.9, 1.1),
            "delay": DT * rng.integers(4, 19),
            "added_mass": added,
            "trunk_mass": added * between(0, 1),
            "trunk_com": between(-0.008, 0.008, 3),
            "imu_tilt": between(-0.035, 0.035, 3),
            "imu_lag": DT * rng.integers(0, 9),
            "foot_friction": between(0.7, 1.3),
        }
        values = {name: np.ones(np.size(value)) * given.get(name, value) for name, value in values.items()}
        bad = rng.choice([name for name in joints if name.startswith(("left", "right"))])
        fault = list(FAULTS)[seed % len(FAULTS)]
        values[fault][joints.index(bad)] *= FAULTS[fault]
        return cls(values, str(bad), fault, between(0.05, 0.25), seed)

    def servo_fits(self, joints):
        usual, fits = ServoFit.load("xl330/m6").plain(), {}
        for j, joint in enumerate(joints):
            own = {name: float(values[j]) for name, values in self.values.items() if len(values) == len(joints)}
            factors = {key: own["friction_scale"] for key in usual if "friction" in key}
            factors |= {"friction_viscous": own["damping_scale"], "kt": own["kt_scale"], "R": own["resistance_scale"]}
            fits[joint] = {"params": usual | {key: usual[key] * factor for key, factor in factors.items()}}
        return fits

    def profile(self):
        """The robot as it truly is, as far as a profile can say it."""
        joints, v = (
            Policy.load("velocity").interface.joints,
            {name: each.tolist() for name, each in self.values.items()},
        )
        measured = {name: v[name][0] for name in ("trunk_mass", "imu_lag", "delay")}
        measured |= {name: v[name] for name in ("trunk_com", "imu_tilt")}
        measured |= {name: dict(zip(joints, v[name], strict=True)) for name in ("backlash", "encoder_bias")}
        fits = self.servo_fits(joints)
        for fit in fits.values():
            fit["params"]["armature"] *= v["armature_scale"][0]
        return {
            "path": "microduck/microduck.xml",
            "servos": {"params": "xl330/m6", "joints": fits},
            "measured": measured | {"extra_mass": v["added_mass"][0] - v["trunk_mass"][0]},
            "delay_range": [v["delay"][0] - DT, v["delay"][0] + DT],
        }

    def reach(self, policy):
        return np.transpose([shipped_bodies()["microduck"].body.reach[joint] for joint in policy.interface.joints])

    def record(self, path, seconds=None, seed=0, shove_at=None):
        """Without `seconds` it hangs on a stand and plays the routine. A walk ends 2 s after a fall."""
        body = _Body(self, aloft=seconds is None, seed=seed)
        policy, rng = Policy.load("velocity"), body.rng
        routine, loop = Routine(body.robot.home, self.reach(policy), 1.0), ControlLoop(policy, [False])
        end, twist, tick, change = seconds or routine.seconds, np.zeros(3), 0, 1.0
        with Recorder([path], policy, [False], "drive") as log:
            while body.time < end:
                if body.time >= change:
                    kept = rng.random(3) < (0.8, 0.3, 0.4)
                    twist, change = rng.uniform((-0.15, -0.12, -1), (0.3, 0.12, 1)) * kept, change + 2.5
                if rng.random() >= LOST:
                    readings, servos = body.read()
                    targets = loop.tick(readings, {"twist": twist}) if seconds else routine.targets(body.time)[None]
                    body.target = np.rint(targets / COUNT) * COUNT
                    doing = {"doing": "walk" if seconds else ROUTINE}
                    log.add(tick, body.time, readings, {"twist": twist}, body.target, doing, servos)
                    if readings.gravity_b[0, 2] > -0.5:
                        end = min(end, body.time + 2.0)
                if shove_at and body.time >= shove_at:
                    body.sim.push(np.arange(1), np.array([[1.5, 0.0]]))
                    shove_at = None
                steps = rng.choice(list(PERIODS), p=list(PERIODS.values()))
                body.advance(steps)
                tick += round(steps / 8)
        return path


class _Body:
    def __init__(self, planted, aloft, seed):
        self.rng, self.values = np.random.default_rng([planted.seed, seed]), (v := planted.values)
        rates = {"control_hz": 1 / DT, "physics_hz": 1 / DT, "daemon": None}
        self.robot = robot = Robot(trained_robot(Policy.load("velocity")).model_copy(update=rates), backlash=True)
        fits = planted.servo_fits(robot.joints)
        actuator = BacklashEncoderBamActuator.parse({"params": "xl330/m6", "joints": fits})
        self.resistance = np.array([fit["params"]["R"] for fit in fits.values()])
        conditions = Randomization(delay_range=(v["delay"][0],) * 2, vin_min=5.0)
        stand = Stand(lift=0.1, hang_s=None) if aloft else None
        self.sim = sim = Simulation(robot, actuator, conditions, 1, PhysicsConfig(engine="mujoco"), harness=stand)
        fixed = {name: v[name] for name in ("backlash", "armature_scale", "trunk_com", "foot_friction")}
        fixed["extra_mass"] = v["added_mass"] - v["trunk_mass"]
        fixed["trunk_mass_scale"] = 1 + v["trunk_mass"] / robot.model.body_mass[robot.base_body]
        sim.reset(np.arange(1), fixed=fixed | {"wire_resistance": np.array(planted.wire_resistance)})
        sim.actuators.scale_max_pwm(np.arange(1), ROUTINE_EFFORT if aloft else 1.0)
        self.time, self.target, self.full = 0.0, robot.home[None], self.rng.uniform(7.2, 8.1)
        self.phases = np.random.default_rng(planted.seed).uniform(0, 2 * np.pi, len(robot.joints))
        self.degrees = np.full(len(robot.joints), ROOM)
        self.imu = deque([self._imu()], round(v["imu_lag"][0] / DT) + 1)
        self.speed = self.last_speed = np.zeros((1, len(robot.joints)))
        self.slow = None

    def _imu(self):
        return np.vstack([self.sim.sensors.gyro_b.numpy(), self.sim.sensors.gravity_b.numpy()])

    def advance(self, steps):
        sim, one = self.sim, np.arange(1)
        off_centre = ECCENTRICITY * np.sin(2 * sim.sensors.true_joint_pos.numpy() + self.phases)
        sim.actuators.set_parameter(one, "encoder_bias", self.values["encoder_bias"] + off_centre)
        sim.actuators.set_parameter(one, "vin", self.full - self.time / 1500)
        sim.actuators.scale_servos(one, {"resistance_scale": 1 + COPPER * (self.degrees[None] - ROOM)})
        sim.actuators.signals.command.write(one, self.target)
        for _ in range(steps):
            sim.step()
            self.imu.append(self._imu())
            loss = np.square(sim.actuators.signals.current.numpy()[0]) * self.resistance
            self.degrees += DT * (loss - (self.degrees - ROOM) / TO_AIR) / CAPACITY
        self.last_speed, self.speed = self.speed, sim.sensors.true_joint_vel.numpy().copy()
        self.time += steps * DT

    def read(self):
        """The servos sense the battery's current. Their voltage and temperature are read in one tick of seven."""
        signals = self.sim.actuators.signals

        def sensed(values, noise, unit):
            return np.rint((values + self.rng.uniform(-noise, noise, np.shape(values))) / unit) * unit

        if self.slow is None or self.rng.random() < 1 / 7:
            volts = sensed(np.full(len(self.degrees), signals.voltage.numpy()[0]), 0.05, 0.1)
            self.slow = {"voltage": volts, "temperature": np.rint(self.degrees)}
        gyro, gravity = Rotation.from_rotvec(self.values["imu_tilt"]).apply(self.imu[0].astype(float))
        joints = sensed(self.sim.sensors.joint_pos.numpy(), 0.001, COUNT), sensed(self.last_speed, 0.25, 0.024)
        imu = sensed(gyro, 0.03, 3e-4)[None], sensed(gravity, 0.01, 5e-4)[None]
        duty = signals.duty.numpy()[0]
        servos = {
            "pwm": sensed(duty, 0.0, 1 / 885),
            "current": sensed(abs(duty) * signals.current.numpy()[0], 0.01, 1e-3),
        }
        return Readings(*imu, *joints, np.array([[self.slow["voltage"].mean()]])), servos | self.slow
