"""Every `sim2real` line of the manual, run in its page's order, at a small size and on stand-ins.

Training takes one iteration, a scorecard is a tick of standing, and the robot is the virtual one.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import urllib.request
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
import warp as wp
from actuator_networks import write_mlp, write_usd
from bench_logs import M3, make_logs, saved
from foreign_policies import JOINTS, SETTLED, rewrapped_walker
from hub_stand_in import Hub
from pendulum_rig import VirtualBench, on_a_port
from planted_robots import Planted
from registered import scorecard_in_place, temporarily
from robot_files import MICRODUCK
from serial_rig import connected, person_at, virtual_robot
from sweep_cases import PLUGIN, TINY
from training_cases import SMALL, standing_scorecard

from sim2real.cli import main
from sim2real.deploy.hardware import controls
from sim2real.deploy.hardware.controls import Keyboard
from sim2real.evaluate import probe
from sim2real.shipped import asset

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
LINES = {
    name: [shlex.split(line, comments=True) for line in re.findall(r"^sim2real (.*)", text.replace("\\\n", " "), re.M)]
    for name, text in PAGES.items()
    if name not in ("tutorial.md", "new_task.md")  # They have tests of their own.
}
SMALLER = {
    "train": [*SMALL, "max_steps=16", "selection.patience=null"],
    "bench": ["num_envs=16"],
    "identify": ["--model", "m1", "--folds", "0", "--starts", "1", "--generations", "20", "--resamples", "8"],
    "record": ["--yes", "--kp", "200", "--trajectory", "sin_sin"],
    "stress": ["--map", "none"],
}


def block(page, language, holding):
    return next(text for text in re.findall(f"```{language}\n(.*?)```", PAGES[page], re.S) if holding in text)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def lay_out_the_readers_files(page):
    for name in ("my_robot.xml", "my_robot/scene.xml", "my_duck/scene.xml"):
        write(name, MICRODUCK.read_bytes())
    for name in ("RUN", "my_run", *(["mine"] if page == "hardware.md" else [])):
        shutil.copytree(asset("policies", "velocity"), f"runs/{name}")
    shutil.copy("runs/RUN/policy.onnx", ".")
    write("theirs.onnx", rewrapped_walker(**SETTLED))
    write("bow.csv", block("tricks.md", "csv", "time"))
    write("my_rewards.py", block("training.md", "python", "my_rewards.py"))
    experiment = block("robots.md", "yaml", "@package").replace('{"*_hip_pitch": 0.65, "*_knee": -1.3}', "null")
    write("my_configs/experiment/my_robot.yaml", experiment)
    Path("docs/media").mkdir(parents=True)
    if page == "actuators.md":
        write_mlp(Path("servo.onnx"))
        drive = (
            ["NewtonPDControlAPI", "NewtonMaxEffortClampingAPI"],
            "float newton:kp = 1",
            "float newton:maxEffort = 1",
        )
        write_usd(Path("robot.usda"), **dict.fromkeys(JOINTS, drive))
    if page == "identify.md":  # The one recording that the test makes is too little to fit.
        saved(make_logs(M3), Path("logs"))


def after_enter(terminal, _, *others):
    keyboard = Keyboard(terminal, *others)
    keyboard.started = True
    return keyboard


def on_the_robot(line, monkeypatch):
    """The pseudo-terminal takes the port's place, and a map for it that of the reader's."""
    at = line.index("--port") + 1
    if line[0] == "record":
        with on_a_port(VirtualBench()) as line[at]:
            return main(line)
    robot = virtual_robot(**{"on_stand": True} if "--routine" in line else {})
    with connected(robot, Path.cwd()) as rig, ExitStack() as stack:
        line[at] = rig.port
        if "my_robot.json" in line and "--bus" in line:
            shutil.copy(rig.bus, "my_robot.json")
        elif "--bus" not in line and len(line) > 3:
            line += ["--bus", str(rig.bus)]
        if line[0] == "calibrate":
            stack.enter_context(person_at(robot, rig, monkeypatch))
            if "--out" in line:
                Path("my_robot.json").unlink(missing_ok=True)
        if line[0] == "drive":
            _, terminal = (stack.enter_context(os.fdopen(end)) for end in os.openpty())
            monkeypatch.setattr(controls, "Keyboard", partial(after_enter, terminal.fileno()))
            line += ["--seconds", "1"]
        return main(line)


def in_a_process(line, hub):
    """Sweeps start processes anyway, and the Hub's client reads its address once."""
    if "-m" in line:
        searches = "experiment=search" in line or "hydra/sweeper=optuna" in line
        one = ["hydra.sweeper.n_trials=1"] if searches else ["seed=0"]
        one += ["actuator=pd"] * ("experiment=actuator_ablation" in line)
        line = [word for word in line if not word.startswith(("seed=", "hydra.sweeper.n_trials="))]
        line += [*TINY, "logger=none", *one]
    command = [sys.executable, "-m", "sim2real", *line, *PLUGIN]
    return subprocess.run(command, env=hub.environment(Path("hf").resolve())).returncode


def run(line, monkeypatch, hub):
    line = [word.replace("USER/REPOSITORY", "me/walk") for word in line]
    if "-m" in line or any("me/walk" in word for word in line):
        return in_a_process(line, hub)
    line += SMALLER.get(line[0], [])
    if "--port" in line:
        return on_the_robot(line, monkeypatch)
    if line[0] == "play":
        line += ["--seconds", "0.1"] if "--video" in line else ["--port", "0"]
    if line[0] == "export":
        line.append("--no-preview")
    if line[0] == "fit":  # A second of each is too little to fit.
        for seed, log in enumerate(map(Path, line[1:3])):
            log.unlink()
            Planted.draw(102).record(log, 8, seed=seed)
    return main(line)


def fetch_the_page(viewer):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(viewer.url) as page:
        return int(b"<html" not in page.read())


@pytest.mark.parametrize("page", [name for name, lines in LINES.items() if lines])
def test_a_pages_commands_run(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(probe, "SECONDS", 0.1)
    monkeypatch.setattr(probe, "SETTLING", 0)
    monkeypatch.setattr("sim2real.report.single.write_run_report", lambda run: None)  # tests/report has it.
    monkeypatch.setattr("sim2real.cli.commands.play._serve", fetch_the_page)
    monkeypatch.setattr("sim2real.deploy.virtual.terminal.Terminal.serve", lambda _: None)
    lay_out_the_readers_files(page)
    with temporarily(), ExitStack() as stack, Hub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        stack.callback(hub.shutdown)
        for task in ("velocity", "sitstand", "imitate"):
            stack.enter_context(scorecard_in_place(standing_scorecard, task))
        for line in LINES[page]:
            status, said = run(line, monkeypatch, hub), "".join(capfd.readouterr())
            if (line == ["gpu"] or "device=cuda" in line) and not wp.get_cuda_device_count():
                assert status == 2 and "NVIDIA GPU" in said
            else:
                assert status == 0, f"{shlex.join(line)}\n{said}"
