"""Check training on your GPU against the CPU's results, and time both."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for train, such as device=cuda:1")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--json", action="store_true", help="print only JSON")


def run(args: argparse.Namespace) -> int:
    from sim2real.experiments.gpu import GPU_VERSION, GpuCheck, describe, passed

    results = []
    for result in GpuCheck(args.overrides, args.config_dir).results():
        results.append(result)
        if not args.json:
            print(describe(result, results[0]), flush=True)
    summary = {"format_version": GPU_VERSION, "passed": passed(results), "results": [*map(asdict, results)]}
    print(json.dumps(summary, indent=2) if args.json else "PASSED" if summary["passed"] else "FAILED")
    return 0 if summary["passed"] else 1
