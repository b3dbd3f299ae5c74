"""Upload a bundle to the Hugging Face Hub. Exits 1, with nothing sent, if it failed its scorecard."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", metavar="BUNDLE", type=Path, help="a folder that `sim2real export` wrote")
    add("repository", metavar="USER/REPOSITORY", help="it is made if it does not exist; log in with `hf auth login`")
    add("--public", action="store_true", help="let anyone see it, with its earlier commits; by default it is private")
    add("--force", action="store_true", help="upload it even if it failed its scorecard")


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.bundle.publish import Bundle, publish
    from sim2real.hub import SCHEME

    bundle, repository = Bundle.load(args.bundle), args.repository.removeprefix(SCHEME)
    if not bundle.passed and not args.force:
        print("Not published: it failed its scorecard. Train it further, or add --force.", file=sys.stderr)
        return 1
    address = publish(bundle, repository, args.public)
    print(f"Published, {'public' if args.public else 'private'}: {address}\nIts name as a policy: {SCHEME}{repository}")
    return 0
