"""The tutorial's commands as they are written, from a default run that must pass to a virtual robot that walks."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real.deploy.hardware.busmap import BusMap
from sim2real.runtime import Policy

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text()
LINES = [[sys.executable, "-m", *shlex.split(line)] for line in re.findall(r"^sim2real .*", PAGE, re.M)]


def test_it_works_as_written(tmp_path):
    def run(line):
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    *first, virtual, drive = LINES
    printed = [run(line) for line in first]
    assert "PASSED: walking" in printed[0] and printed[1].endswith("PASSED: walking\n")
    assert (tmp_path / "first.mp4").stat().st_size > 10_000

    # Other tests keep the computer busy, so the virtual servos get time to answer.
    replace(BusMap.for_policy(Policy.load(tmp_path / "first_walk")), timeout=0.5).save(tmp_path / "bus.json")
    with subprocess.Popen(virtual, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as robot:
        try:
            port = re.search(r"/dev/[\w/]+", robot.stdout.readline())[0]
            run([*(port if word.startswith("/dev/") else word for word in drive), "--bus", "bus.json"])
        finally:
            robot.terminate()
    rows = [json.loads(line) for line in (tmp_path / "walk.jsonl").read_text().splitlines()[1:]]
    walking = [row for row in rows if row["doing"] == "walk"]
    assert max(row["gravity_b"][2] for row in walking) < -0.9 and rows[-1]["doing"] == "lowering"
    assert np.ptp([row["joint_pos"][3] for row in walking]) > 0.15  # The knee moves.
