"""Fits virtual robots with planted values, and says how near it comes. tests/planted_robots.py describes them.

planted  each robot's routine and 100 s of its walk: the errors of the values, and whether their ranges hold
walking  100 s of its walk alone: `compare`'s gap on another log, before and after
tuning   the whole path: the shipped walker and its fine-tuned form, judged on the robot as it truly is
hour     one robot's walk, and that log repeated to an hour: the time and the memory of `sim2real fit`
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import yaml

PLANTED = Path(__file__).parents[1] / "tests" / "planted_robots.py"
LOGS = {"routine": (None, 0), "walk": (100.0, 1), "other": (20.0, 2)}  # the seconds and the seed of each


def robot(seed: int) -> Any:
    return runpy.run_path(str(PLANTED))["Planted"].draw(seed)


def record(folder: Path, seed: int) -> None:
    """A robot that falls is stood up for another log, until it has walked for long enough."""
    for name, (seconds, own) in LOGS.items():
        walked, part = 0.0, 0
        while not part or walked < (seconds or 0) - 1:
            if not (path := folder / f"{seed}-{name}-{part}.jsonl").exists():
                robot(seed).record(path, seconds and seconds - walked, own + 10 * part)
            walked, part = walked + json.loads(path.read_text().splitlines()[-1])["time"], part + 1


def logs(folder: Path, seed: int, *names: str) -> list[Path]:
    return [path for name in names for path in sorted(folder.glob(f"{seed}-{name}-*.jsonl"))]


def sim2real(*arguments: object) -> tuple[Any, float, float]:
    """What it prints with `--json`, its time [s] and its memory [MB]."""
    began = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "sim2real", *map(str, arguments), "--json"], stdout=subprocess.PIPE
    )
    assert process.stdout
    printed = json.load(process.stdout)
    return printed, time.perf_counter() - began, os.wait4(process.pid, 0)[2].ru_maxrss / 1024


def fit(folder: Path, name: str, files: list[Path]) -> tuple[Any, float, float]:
    return sim2real("fit", *files, "--name", name, "--out", folder, "--force")


def planted(folder: Path, seeds: list[int]) -> None:
    print("| Robot | Delay | Friction, worst servo | Mass | Bad servo | Told | In range | Time |\n" + "|---" * 8 + "|")
    for seed in seeds:
        truth, (found, seconds, _) = robot(seed), fit(folder, f"robot{seed}", logs(folder, seed, "routine", "walk"))
        rows = {name: [row for row in found["parameters"] if row["name"] == name] for name in truth.values}
        fitted = {name: np.array([row["value"] for row in own]) for name, own in rows.items()}
        pairs = [
            (row["range"], true) for name in rows for row, true in zip(rows[name], truth.values[name], strict=True)
        ]
        inside = [bounds[0] <= true <= bounds[1] for bounds, true in pairs if bounds]
        delay, mass = (1000 * (fitted[name] - truth.values[name])[0] for name in ("delay", "added_mass"))
        friction = np.abs(fitted["friction_scale"] / truth.values["friction_scale"] - 1).max()
        named = list(dict.fromkeys(odd["servo"] for odd in found["odd_servos"]))
        verdict = "named" if named == [truth.bad] else f"{truth.bad}, but named {named}"
        print(
            f"| {seed} | {delay:+.1f} ms | {friction:.0%} | {mass:+.0f} g | {truth.fault}: {verdict} | "
            f"{len(inside)} of {len(pairs)} | {np.mean(inside):.0%} | {seconds:.0f} s |",
            flush=True,
        )


def walking(folder: Path, seeds: list[int]) -> None:
    for seed in seeds:
        _, seconds, _ = fit(folder, f"walker{seed}", logs(folder, seed, "walk"))
        other = max(logs(folder, seed, "other"), key=lambda path: path.stat().st_size)
        profiles = (), ("--config-dir", folder, f"robot=walker{seed}")
        before, after = (np.degrees(sim2real("compare", other, *profile)[0]["rms"]) for profile in profiles)
        gaps = f"{before:.2f} to {after:.2f} degrees, {after / before:.2f}"
        print(f"robot {seed}: {gaps}; {seconds:.0f} s", flush=True)


def tuning(folder: Path, seeds: list[int]) -> None:
    for seed in seeds:
        fit(folder, f"robot{seed}", logs(folder, seed, "routine", "walk"))
        (folder / "robot" / f"true{seed}.yaml").write_text(yaml.safe_dump(robot(seed).profile()))
        run, began = folder / f"run{seed}", time.perf_counter()
        train = ["train", "experiment=finetune", "--config-dir", str(folder), f"robot=robot{seed}", f"run_dir={run}"]
        subprocess.run([sys.executable, "-m", "sim2real", *train], stdout=sys.stderr, check=False)
        print(f"robot {seed}: fine-tuned in {time.perf_counter() - began:.0f} s")
        for policy in ("velocity", run):
            card = sim2real("eval", policy, "--config-dir", folder, f"robot=true{seed}")[0]
            missed = [f"{check['name']} {check['value']:.3g}" for check in card["checks"] if not check["passed"]]
            print(f"  {policy}: {'passed' if card['passed'] else f'FAILED: {missed}'}", flush=True)


def hour(folder: Path, seeds: list[int]) -> None:
    walk = max(logs(folder, seeds[0], "walk"), key=lambda path: path.stat().st_size)
    header, *rows = map(json.loads, walk.read_text().splitlines())
    files = [folder / f"hour-{k}.jsonl" for k in range(round(3600 / rows[-1]["time"]))]
    for k, file in enumerate(files):  # The same log twice is refused.
        file.write_text("\n".join(map(json.dumps, [header, *rows[k:]])))
    for name, own in (("one log", files[:1]), ("an hour", files)):
        _, seconds, megabytes = fit(folder, "long", own)
        print(f"{name}: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)


def main() -> None:
    measures = {measure.__name__: measure for measure in (planted, walking, tuning, hour)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folder", type=Path, help="for the logs and the fits; logs that are there are used again")
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(10)), metavar="SEED")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        list(pool.map(record, [args.folder] * len(args.seeds), args.seeds))
    measures[args.measure](args.folder, args.seeds)


if __name__ == "__main__":
    main()
