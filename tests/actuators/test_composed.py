"""Composed actuators on a robot: in the simulation, in training, in the export and in the CPU runtime."""

import json
import subprocess
import sys

import numpy as np
import pytest
from actuator_networks import write_mlp

from sim2real.actuators import BacklashEncoderBamActuator, ComposedActuator
from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.experiments.compose import compose_training
from sim2real.learn.config import TrainConfig
from sim2real.physics import PhysicsConfig, Randomization, Simulation
from sim2real.robot import Robot, RobotConfig
from sim2real.runtime import Policy

BAM = {"kind": "BamDrive", "params": "xl330/m6"}
GEARBOX = {"friction": "xl330/m6", "armature": "xl330/m6"}


def simulation(actuator, engine="aba", **conditions):
    robot = Robot(RobotConfig.parse(compose_training([])["robot"]), actuator.backlash)
    sim = Simulation(robot, actuator, Randomization(**conditions), 2, PhysicsConfig(engine=engine))
    sim.actuators.signals.command.write(slice(None), robot.home_qpos[robot.qpos_index] + 0.05)
    return sim


def test_bam_composed_is_the_ready_made_bam():
    ranges = {"kt_scale_range": (0.8, 1.2), "delay_range": (0.0, 0.03), "vin_drop_gain_range": (0.0, 0.2)}
    composed = simulation(ComposedActuator(drive=BAM, gear_play=True, **GEARBOX), **ranges)
    ready = simulation(BacklashEncoderBamActuator(params="xl330/m6"), **ranges)
    for _ in range(10):
        composed.step()
        ready.step()
    np.testing.assert_array_equal(composed.arrays.qpos.numpy(), ready.arrays.qpos.numpy())
    assert composed.actuators.firmware_kp == ready.actuators.firmware_kp


def test_a_joints_own_delay_adds_to_the_environments():
    actuator = ComposedActuator(drive={"kind": "PdDrive", "kp": 0}, joints={"*_knee": {"delay_steps": 3}}, **GEARBOX)
    sim = simulation(actuator, delay_range=(0.01, 0.01))
    s, step = sim.actuators.signals, sim.batch.program(sim.actuators.stages)
    for k in range(20):
        s.feedforward.write(slice(None), k)
        step()
        expected = [max(k - (5 if name.endswith("_knee") else 2), 0) for name in sim.robot.joints]
        assert sim.arrays.effort.numpy()[0, sim.robot.dof_index].tolist() == expected


@pytest.mark.parametrize("engine", ["aba", "mujoco"])
def test_a_stiff_robot_that_blows_up_explicitly_holds_its_pose_implicitly(engine):
    def worst_error(implicit):
        drive = {"kind": "PdDrive", "kp": 2000, "kd": 2}
        sim = simulation(ComposedActuator(drive=drive, implicit=implicit, **GEARBOX), engine)
        s, errors = sim.actuators.signals, []
        for _ in range(15):
            sim.step()
            errors.append(np.abs(s.position.numpy() - s.target.numpy() + 0.005 * sim.arrays.qvel.numpy()[:, 6:]))
        return np.max(errors[1:])

    assert not worst_error(None) < 1
    assert worst_error({}) < 0.005


@pytest.mark.parametrize("overrides", [["actuator=pid"], ["actuator=implicit_pd", "randomization=wide"]])
def test_shipped_compositions_fit_the_robot(overrides):
    values = compose_training(overrides)
    config = TrainConfig.parse({key: value for key, value in values.items() if key in TrainConfig.model_fields})
    assert len(config.actuator.declare(config.checked_robot().joints)) == 14


def test_the_neural_config_asks_for_its_network(capsys):
    assert main(["train", "actuator=neural"]) == 2
    assert "Add actuator.drive.network=" in capsys.readouterr().err


def test_a_range_that_no_drive_feels_is_refused():
    with pytest.raises(InputError, match="kt_scale_range would do nothing"):
        simulation(ComposedActuator(drive={"kind": "PdDrive", "kp": 1}, **GEARBOX), kt_scale_range=(0.9, 1.1))


PLUGIN = """
from typing import Any

import warp as wp

from sim2real.actuators import CLAMPS, DRIVES, Clamp, Drive


@wp.func
def soft_spring(p: Any, memory: Any, k: int, e: int, x: Any):
    return p[0, k, e] * wp.tanh(x.target - x.position)


@wp.func
def one_way(p: Any, memory: Any, k: int, e: int, x: Any):
    if x.effort < p[0, k, e]:
        return p[0, k, e]
    return x.effort


@DRIVES.register
class SoftSpring(Drive):
    strength: float
    law = soft_spring


@CLAMPS.register
class OneWay(Clamp):
    least: float
    law = one_way
"""

CONFIG = """# @package _global_
defaults: [composed]
actuator:
  drive: {kind: SoftSpring, strength: 0.6}
  clamps: [{kind: OneWay, least: -0.4}]
  joints:
    head_yaw: {drive: {kind: NeuralDrive, network: NETWORK}, delay_steps: 2}
"""


def test_a_users_parts_and_a_network_train_export_and_run(tmp_path):
    (tmp_path / "actuator").mkdir()
    network = tmp_path / "net.onnx"
    (tmp_path / "actuator/mine.yaml").write_text(CONFIG.replace("NETWORK", write_mlp(network, effort_scale=0.1)))
    (tmp_path / "my_parts.py").write_text(PLUGIN)
    plugin, run = ["--plugin", str(tmp_path / "my_parts.py")], tmp_path / "run"
    overrides = ["experiment=smoke", "actuator=mine", f"run_dir={run}"]
    assert main(["train", "--config-dir", str(tmp_path), *plugin, *overrides]) == 0
    network.unlink()

    recorded = Policy.load(run).training["actuator"]
    assert recorded["drive"] == {"kind": "SoftSpring", "strength": 0.6}
    assert np.shape(recorded["joints"]["head_yaw"]["drive"]["network"]["layers"][0]["weight"]) == (8, 2)
    assert str(tmp_path) not in json.dumps(recorded)
    assert json.loads((run / "scorecard.json").read_text())["conditions"]["actuator"] == recorded

    without = subprocess.run([sys.executable, "-m", "sim2real", "eval", str(run)], capture_output=True, text=True)
    assert without.returncode == 2
    assert "Unknown drive 'SoftSpring'" in without.stderr
    assert "--plugin" in without.stderr
