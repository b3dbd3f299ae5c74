"""Write a run's policy as one ONNX file."""

import argparse
from pathlib import Path

from sim2real.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "run", metavar="RUN", type=Path, help="a run folder, for its best checkpoint, or a checkpoint file"
    )
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder to write policy.onnx into")


def run(args: argparse.Namespace) -> int:
    from sim2real.files import write_atomically
    from sim2real.learn.checkpoints import load_checkpoint
    from sim2real.learn.export import export_policy
    from sim2real.runs import RunFolder

    folder = RunFolder(args.run)
    source = next(
        (path for path in (args.run, folder.checkpoint("best"), folder.checkpoint("last")) if path.is_file()), None
    )
    if source is None:
        raise InputError(f"There is no checkpoint at {args.run}. Give a run folder or a file from its checkpoints/.")
    content = export_policy(load_checkpoint(source))
    args.out.mkdir(parents=True, exist_ok=True)
    write_atomically(args.out / "policy.onnx", content)
    print(f"Policy: {args.out / 'policy.onnx'}")
    return 0
