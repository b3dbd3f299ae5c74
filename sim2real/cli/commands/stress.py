"""Map where a policy breaks, over battery, friction, backlash, delay, payload, floor and pushes."""

import argparse
import json
import textwrap
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="an ONNX file, a run folder, or a task's name")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for eval; they move the grid's middle")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the JSON and the page (default: the run, or here)")
    parser.add_argument("--map", action="append", metavar="X,Y", help="two axes to map, such as delay,vin; or none")
    parser.add_argument("--repeats", type=int, default=1, metavar="N", help="of each trial (default: 1)")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.errors import InputError
    from sim2real.evaluate.probe import probe_for
    from sim2real.evaluate.stress import STRESS_SEED, stress
    from sim2real.evaluate.text import format_table
    from sim2real.experiments.conditions import as_run, conditions_for, say_conditions
    from sim2real.files import user_path, write_json
    from sim2real.report.robustness import interval_rows, safe_meaning, servo_tables, weak_spot, write_stress_page
    from sim2real.runs.folder import RunFolder
    from sim2real.runtime import Policy

    maps = args.map and [tuple(name.strip() for name in pair.split(",")) for pair in args.map if pair != "none"]
    if any(len(pair) != 2 for pair in maps or ()):
        raise InputError("--map takes two axes with a comma between them. Write it as --map delay,vin.")
    if args.repeats < 1:
        raise InputError(f"--repeats is {args.repeats}. Give 1 or more.")
    policy = Policy.load(args.policy)
    engine = [] if any(text.startswith("physics=") for text in args.overrides) else ["physics.engine=auto"]
    config = conditions_for(policy, [*engine, f"seed={STRESS_SEED}", *args.overrides], args.config_dir)
    policy = as_run(policy, config)
    # A run keeps the standard result only, which reports compare with other runs'.
    run = RunFolder(Path(policy.name).parent)
    is_run = run.config.is_file() and user_path(args.policy) in (run.path, run.policy)
    standard = all(text.startswith("physics.threads=") for text in args.overrides)
    folder = args.out or (run.path if is_run and standard else Path())
    probe_for(policy)
    folder.mkdir(parents=True, exist_ok=True)

    result = stress(policy, config, maps, args.repeats)
    say_conditions(config, policy)
    write_json(folder / "stress.json", result.plain())
    write_stress_page(folder / "stress.html", result, args.policy)
    if args.json:
        print(json.dumps(result.plain(), indent=2))
    else:
        for caption, rows in servo_tables(result):
            print(f"{caption}\n{format_table(rows)}\n")
        print(f"{weak_spot(result)}\n\n{format_table(interval_rows(result))}")
        print("\n" + textwrap.fill(safe_meaning(result), 120))
        print(f"\nRobustness score: {result.score:.3f}\nMaps: {folder / 'stress.html'}")
    return 0
