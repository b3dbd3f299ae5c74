"""Compare the runs in a folder on one page and in a CSV file, or write one run's page."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a sweep's folder, a folder of runs, or one run")


def run(args: argparse.Namespace) -> int:
    from sim2real.errors import InputError
    from sim2real.files import user_path
    from sim2real.runs.folder import RunFolder

    single = RunFolder(user_path(args.folder))
    if not single.path.is_dir():
        raise InputError(f"There is no folder '{args.folder}'. Check the path.")
    if single.config.is_file():
        from sim2real.report.single import write_run_report

        write_run_report(single)
        print(f"Report: {single.report}")
    else:
        from sim2real.report.comparison import write_comparison

        print(write_comparison(single.path))
    return 0
