"""Imports and trains robots that the recipe was not made on, with no tuning, and the Microduck to compare with.

Each run is on one thread. It prints the steps and the CPU seconds to the first checkpoint that passed and to the end,
and the verdict on the exported policy in MuJoCo.
"""

import argparse
import runpy
import subprocess
import sys
import time
from pathlib import Path

import sim2real

GENERATOR = Path(__file__).parents[1] / "tests" / "generated_robots.py"
HARDWARE = {  # what a user would tell `import` of each robot
    "open_duck_mini": ["--servo", "sts3215"],
    "humanoid": ["--servo", "xl330"],
    "biped": ["--servo", "mx64", "--voltage", "12"],
    "quadruped": [],
}


def imported(name: str, model: Path, folder: Path) -> str:
    """The name of the profile that `sim2real import` wrote into `folder`."""
    profile = f"imported_{name}"
    command = [sys.executable, "-m", "sim2real", "import", str(model), "--name", profile, "--out", str(folder)]
    subprocess.run([*command, *HARDWARE[name]], check=True, stdout=sys.stderr)
    return profile


def measure(overrides: list[str], folder: Path, until_pass: bool) -> str:
    """Train, and return the run's cells of the table."""
    began = time.process_time()
    passes: list[str] = []

    def so_far(steps: float) -> str:
        return f"{steps / 1e6:.1f}M steps, {time.process_time() - began:.0f} s"

    def watch(progress: sim2real.Progress) -> bool:
        if progress.evaluation and progress.evaluation["passed"]:
            passes.append(so_far(progress.steps))
        return until_pass and bool(passes)

    run = sim2real.train([*overrides, "physics.threads=1", "logger=none"], [watch], config_dir=folder)
    missed = ", ".join(check["name"] for check in run.scorecard["checks"] if not check["passed"])
    verdict = "Passed" if run.passed else f"Failed: {missed}"
    return f"{passes[0] if passes else 'Never'} | {so_far(run.metrics[-1]['step'])} | {verdict}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder for the models, the profiles and the runs")
    parser.add_argument("--open-duck-mini", type=Path, metavar="DIR", help="the folder with its scene_flat_terrain.xml")
    parser.add_argument(
        "--robots", nargs="+", choices=["microduck", *HARDWARE], help="by default, all that there are files for"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--until-pass", action="store_true", help="end each run at its first passing checkpoint")
    args = parser.parse_args()
    if "open_duck_mini" in (args.robots or ()) and not args.open_duck_mini:
        parser.error("open_duck_mini does not ship here. Give its folder with --open-duck-mini.")
    if args.out.exists():
        parser.error(f"{args.out} exists. Name a new folder.")

    args.out.mkdir(parents=True)
    models = runpy.run_path(str(GENERATOR))["write_robots"](args.out)
    if args.open_duck_mini:
        models["open_duck_mini"] = args.open_duck_mini / "scene_flat_terrain.xml"
    names = args.robots or ["microduck", *models]
    profiles = {name: imported(name, models[name], args.out) if name in models else name for name in names}

    print("| Robot | Seed | First pass | End | In MuJoCo |\n|---|---|---|---|---|", flush=True)
    for seed in args.seeds:
        for name, profile in profiles.items():
            overrides = [f"robot={profile}", f"seed={seed}", f"run_dir={args.out / f'{name}-{seed}'}"]
            print(f"| {name} | {seed} | {measure(overrides, args.out, args.until_pass)} |", flush=True)


if __name__ == "__main__":
    main()
