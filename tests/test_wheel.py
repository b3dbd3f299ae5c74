"""A built wheel, installed outside the checkout. It borrows this environment's dependencies, and needs no network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PLACES = {"sim2real": "sim2real", **{name: f"sim2real/{name}" for name in ("assets", "configs", "tasks")}}
SHORT_TRIALS = """
import sim2real.tasks.velocity.scorecard as scorecard
assert "installed" in scorecard.__file__
scorecard.SECONDS, scorecard.TRIALS = 3.0, 1
"""


def pip(*arguments):
    command = [sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-index", "--no-cache-dir", "--quiet"]
    subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    for name in PLACES:
        shutil.copytree(ROOT / name, folder / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", "NOTICE"):
        shutil.copy(ROOT / name, folder / "source")
    pip("wheel", "--no-build-isolation", "--wheel-dir", folder, folder / "source")
    pip("install", "--no-compile", "--target", folder / "installed", *folder.glob("*.whl"))
    shutil.rmtree(folder / "source")
    return folder / "installed"


def test_it_has_every_file_under_one_top_level_name(installed):
    def files(folder, place):
        found = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file())
        return {place / file for file in found if "__pycache__" not in file.parts}

    expected = set().union(*(files(ROOT / name, Path(place)) for name, place in PLACES.items()))
    assert files(installed / "sim2real", Path("sim2real")) == expected
    assert {entry.name for entry in installed.iterdir() if entry.suffix != ".dist-info"} == {"sim2real", "bin"}


def test_it_trains_exports_and_judges_the_shipped_policy(installed, tmp_path):
    def sim2real(*arguments):
        # Without `site`, the checkout's editable install is out of reach.
        path = os.pathsep.join([str(installed), *(entry for entry in sys.path if entry.endswith("-packages"))])
        command = [sys.executable, "-S", installed / "bin" / "sim2real", *arguments, "--plugin", "short.py"]
        return subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, capture_output=True)

    (tmp_path / "short.py").write_text(SHORT_TRIALS)
    training = sim2real("train", "experiment=smoke", "run_dir=run")
    assert training.returncode == 0, training.stderr
    assert list(tmp_path.glob("run/tensorboard/events.*"))
    export = sim2real("export", "run", "--out", "bundle", "--force", "--no-preview")
    assert export.returncode == 0, export.stderr
    assert (tmp_path / "bundle/policy.onnx").read_bytes() == (tmp_path / "run/policy.onnx").read_bytes()
    verdict = sim2real("eval", "velocity", "--json")
    assert json.loads(verdict.stdout)["verdict"] == "walking", verdict.stderr
