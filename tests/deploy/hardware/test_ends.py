"""How `sim2real drive` ends, and that it waits for no disk, terminal or gamepad. The robot is judged by its true pose.

A stalled disk or terminal stays stalled until `drive` has returned, so a loop that waited for it would never return.
"""

import os
import signal
import sys
import termios
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest
from made_policies import with_role
from serial_rig import connected, once, registers, rows, virtual_robot

from sim2real.deploy.hardware import gamepad
from sim2real.runtime import Policy
from sim2real.runtime.recording import Recording

FULL_SPEED = (0.25, 0.1, 1.0)


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr("sim2real.deploy.hardware.drive.EASE_TIME", 0.3)
    monkeypatch.setattr("sim2real.deploy.hardware.drive.SETTLE_TIME", 0.3)
    monkeypatch.setattr("sim2real.deploy.hardware.outbox.LOG_PATIENCE", 1.0)


class Witness:
    """Watches the trunk from the policy's start."""

    def __init__(self, robot, rig):
        self.robot, self.most_tilt, self.fastest_descent = robot, 0.0, 0.0
        rig.after_write.append(self.look)

    def look(self):
        qpos, qvel = self.robot.sim.arrays.qpos.numpy()[0], self.robot.sim.arrays.qvel.numpy()[0]
        self.height = qpos[2] / self.robot.sim.robot.home_qpos[2]
        if self.robot.held is None:
            self.most_tilt = max(self.most_tilt, np.degrees(np.arccos(1 - 2 * (qpos[4] ** 2 + qpos[5] ** 2))))
            self.fastest_descent = max(self.fastest_descent, -qvel[2] * (self.height < 0.85))

    def saw_it_lowered(self):
        assert not any(registers(self.robot, "torque_enable")) and self.height < 0.6
        for _ in range(75):
            self.robot.step()
            self.look()
        assert self.most_tilt < 20 and self.fastest_descent < 0.12
        return True


@pytest.mark.parametrize(("family", "chain"), [("dynamixel", "raw"), ("feetech", "daemon")])
def test_a_normal_end_from_full_speed_leaves_it_on_the_floor(tmp_path, family, chain):
    with connected(robot := virtual_robot(family=family), tmp_path) as rig:
        witness = Witness(robot, rig)
        assert rig.drive("--chain", chain, "--record", tmp_path / "log", twist=FULL_SPEED, seconds=1.5) == 0
    assert witness.saw_it_lowered()
    assert list(dict.fromkeys(row["doing"] for row in rows(tmp_path / "log"))) == ["walk", "stopping", "lowering"]


@pytest.mark.parametrize("hand", [True, False])
def test_a_biped_that_would_topple_keeps_its_crouch_until_it_is_laid_down_or_nobody_comes(
    tmp_path, capsys, monkeypatch, hand
):
    monkeypatch.setattr("sim2real.runtime.lowering.HAND_SECONDS", 4.0)
    duck = Policy.load("velocity")
    body = replace(duck.body, rest=duck.body.rest[:1], topples=True)
    model = onnx.load_from_string(duck.content)
    onnx.helper.set_model_props(model, {entry.key: entry.value for entry in model.metadata_props} | body.metadata())
    onnx.save(model, path := tmp_path / "biped.onnx")
    with connected(robot := virtual_robot(body=body if hand else None), tmp_path) as rig:
        code = rig.drive("--force", "--record", tmp_path / "log", policy=path, seconds=0.2)
    lowering = [row for row in rows(tmp_path / "log") if row["doing"] == "lowering"]
    assert "Take hold of the robot" in capsys.readouterr().err and not any(registers(robot, "torque_enable"))
    knees = [row["targets"][3] for row in lowering[90:290]]
    assert knees == pytest.approx([body.rest[0]["left_knee"]] * len(knees), abs=0.002)
    if hand:
        assert code == 0 and 180 < len(lowering) < 290 and lowering[-1]["gravity_b"][0] < -0.7
    else:
        assert len(lowering) > 290


def test_a_signal_lowers_it_too(tmp_path):
    with connected(robot := virtual_robot(), tmp_path) as rig:
        witness = Witness(robot, rig)
        rig.after_write.append(lambda: robot.ticks >= 30 and signal.raise_signal(signal.SIGTERM))
        assert rig.drive(twist=FULL_SPEED, seconds=60) == 143
    assert witness.saw_it_lowered()


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 1), (signal.SIGQUIT, 131)])
def test_an_emergency_stop_releases_in_the_next_tick(tmp_path, monkeypatch, number, code):
    with connected(robot := virtual_robot(), tmp_path) as rig:
        monkeypatch.setattr("sim2real.deploy.hardware.drive.monotonic", lambda: robot.ticks * 0.02)
        for tick in (5, 6):  # One press that a wrapper has doubled.
            rig.after_write.append(once(lambda t=tick: robot.ticks == t, lambda: signal.raise_signal(signal.SIGINT)))
        rig.after_write.append(once(lambda: robot.ticks == 30, lambda: signal.raise_signal(number)))
        assert rig.drive(twist=FULL_SPEED) == code
    assert 30 <= robot.ticks <= 32 and not any(registers(robot, "torque_enable"))


def swap_log(log, descriptor):
    """From now on, what is written to `log` goes to `descriptor`. Its first row is in the file by then."""
    while log.read_text().count("\n") < 2:
        time.sleep(0.01)
    os.dup2(descriptor, next(file.fd for file in psutil.Process().open_files() if Path(file.path) == log))


@pytest.mark.parametrize("disk", ["full", "stalled"])
def test_a_disk_that_fails_has_the_robot_lowered_and_an_exit_code_of_its_own(tmp_path, capsys, monkeypatch, disk):
    monkeypatch.setattr("sim2real.deploy.hardware.outbox.LOG_BACKLOG", 2.0)
    reader, writer = os.pipe()
    log, broken = tmp_path / "log", os.open("/dev/full", os.O_WRONLY) if disk == "full" else os.dup(writer)
    with connected(robot := virtual_robot(), tmp_path) as rig:
        witness = Witness(robot, rig)
        rig.after_write.append(once(lambda: robot.ticks == 25, lambda: swap_log(log, broken)))
        assert rig.drive("--record", log, twist=FULL_SPEED, seconds=600) == 3
    for descriptor in (reader, writer, broken):
        os.close(descriptor)
    said = capsys.readouterr().err
    assert ("No space left" if disk == "full" else "does not respond") in said.splitlines()[-1] and " 0 missed" in said
    assert witness.saw_it_lowered() and rows(log)[0]["tick"] == 0


@contextmanager
def at_a_terminal(monkeypatch):
    """Yields the person's end of a pseudo-terminal, and the end that is standard input and error."""
    near, far = os.openpty()
    own_input = os.dup(0)
    os.dup2(far, 0)
    with open(far, "w", closefd=False) as errors, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", errors)
        try:
            yield near, far
        finally:
            os.dup2(own_input, 0)
            for descriptor in (own_input, near, far):
                with suppress(OSError):
                    os.close(descriptor)


@pytest.mark.parametrize(("terminal", "code"), [("stopped", 5), ("closed", 129), ("emergency", 1)])
def test_a_terminal_cannot_hold_the_loop_up(tmp_path, monkeypatch, terminal, code):
    with connected(robot := virtual_robot(), tmp_path) as rig, at_a_terminal(monkeypatch) as (near, far):
        witness, null = Witness(robot, rig), os.open(os.devnull, os.O_RDWR)
        rig.after_write.append(once(lambda: any(registers(robot, "torque_enable")), lambda: os.write(near, b"\n")))
        rig.after_write.append(once(lambda: robot.ticks == 5, lambda: termios.tcflow(far, termios.TCOOFF)))
        ends = {"stopped": lambda: os.write(near, b"wx"), "closed": lambda: os.dup2(null, near)}
        rig.after_write.append(once(lambda: robot.ticks == 10, ends.get(terminal, lambda: os.write(near, b"xk"))))
        assert rig.drive(twist=None) == code
        os.close(null)
    assert witness.height > 0.9 if terminal == "emergency" else witness.saw_it_lowered()
    assert not any(registers(robot, "torque_enable"))


class VirtualPad:
    """SDL's own virtual game controller. Each call returns once the gamepad's thread has seen the change."""

    def __init__(self, monkeypatch):
        self.sdl = sdl = gamepad.load_sdl()
        self.index = sdl.SDL_JoystickAttachVirtual(sdl.SDL_JOYSTICK_TYPE_GAMECONTROLLER, 6, 15, 0)
        self.stick, enter = sdl.SDL_JoystickOpen(self.index), gamepad.Gamepad.__enter__
        monkeypatch.setattr(gamepad.Gamepad, "__enter__", lambda pad: setattr(self, "pad", pad) or enter(pad))
        for trigger in (4, 5):
            sdl.SDL_JoystickSetVirtualAxis(self.stick, trigger, -32768)

    def _wait(self):
        seen = self.pad.rounds + 2
        while self.pad.rounds < seen and self.pad._thread.is_alive():
            time.sleep(0.002)

    def press(self, name):
        for state in (1, 0):
            button = self.sdl.SDL_GameControllerGetButtonFromString(name.encode())
            self.sdl.SDL_JoystickSetVirtualButton(self.stick, button, state)
            self._wait()

    def move(self, **axes):
        """SDL's signs: up and left are negative."""
        for name, value in axes.items():
            axis = self.sdl.SDL_GameControllerGetAxisFromString(name.encode())
            self.sdl.SDL_JoystickSetVirtualAxis(self.stick, axis, round(32767 * value))
        self._wait()

    def unplug(self):
        self.sdl.SDL_JoystickDetachVirtual(self.index)
        self.pad._thread.join()


@pytest.fixture
def pad(monkeypatch):
    yield (made := VirtualPad(monkeypatch))
    made.sdl.SDL_Quit()


def script(robot, rig, pad, steps):
    rig.after_write.append(once(lambda: any(registers(robot, "torque_enable")), lambda: pad.press("a")))
    rig.after_write += [once(lambda t=tick: robot.ticks == t, step) for tick, step in steps.items()]


def test_a_held_stick_walks_on_and_a_lost_gamepad_stops_it_in_the_next_tick(tmp_path, monkeypatch, pad):
    with connected(robot := virtual_robot(), tmp_path) as rig:
        monkeypatch.setattr("sim2real.deploy.hardware.drive.monotonic", lambda: robot.ticks * 0.1)
        witness = Witness(robot, rig)
        script(robot, rig, pad, {5: lambda: pad.move(lefty=-1, leftx=0.05, rightx=1), 50: pad.unplug})
        assert rig.drive("--gamepad", "--record", tmp_path / "log", twist=None) == 4
    log = Recording.load(tmp_path / "log")
    assert log.twist[6:51].tolist() == [[0.25, 0, -1]] * 45 and not log.twist[51:].any() and log.doing[51] == "stopping"
    assert witness.saw_it_lowered()


def test_the_triggers_steer_the_head_and_the_body_and_a_button_runs_a_move(tmp_path, capsys, pad):
    (skill := tmp_path / "skill.onnx").write_bytes(with_role("skill", 0.2, task="bow"))
    steps = {
        2: lambda: pad.move(lefttrigger=1, rightx=-1, righty=-1),
        40: lambda: pad.move(lefttrigger=-1, righttrigger=1, lefty=1),
        45: lambda: pad.move(righttrigger=-1, lefty=0, rightx=0, righty=0),
        46: lambda: pad.press("x"),
        47: lambda: pad.press("x"),
        150: lambda: pad.press("back"),
    }
    with connected(robot := virtual_robot(), tmp_path) as rig:
        script(robot, rig, pad, steps)
        assert rig.drive("--with", skill, "--gamepad", "virtual", "--record", tmp_path / "log", twist=None) == 1
    log = Recording.load(tmp_path / "log")
    # Left and up: on the Microduck a rising head_yaw looks left, and a rising head_pitch looks down.
    np.testing.assert_allclose(log.commands["head_command"][39], [0, -0.9163, 1.4, 0], atol=1e-4)  # as trained
    assert ((log.joint_pos[39, 6:8] - log.joint_pos[0, 6:8]) * (-1, 1) > 0.1).all()
    assert np.sign(log.commands["body_command"][44]).tolist() == [0, 0, -1, -1, 1, 0] and not log.twist.any()
    assert list(dict.fromkeys(log.doing[47:])) == ["stopping", "bow", "walk"] and sum(log.doing == "bow") == 10
    assert rows(tmp_path / "log")[47]["asked"] == ["bow"] and robot.ticks <= 152
    said = capsys.readouterr().err
    assert "\nX: bow\n" in said and "No bow now: the robot is stopping for the bow." in said
