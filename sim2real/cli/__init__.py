"""The `sim2real` command."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path

from sim2real import __version__
from sim2real.cli import commands
from sim2real.errors import InputError

BAD_INPUT = 2
INTERRUPTED = 130
POSIX_ONLY = ("termios", "fcntl")


def main(argv: Sequence[str] | None = None) -> int:
    modules = {
        found.name: importlib.import_module(f"{commands.__name__}.{found.name}")
        for found in pkgutil.iter_modules(commands.__path__)
    }
    top = argparse.ArgumentParser(
        prog="sim2real",
        description="Train policies for small servo-driven robots, and judge them before they meet one.",
        epilog="commands:\n" + "\n".join(f"  {name:<10} {module.__doc__}" for name, module in modules.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=__version__)
    top.add_argument("command", choices=modules, metavar="COMMAND", help="see `sim2real COMMAND --help`")
    arguments = list(sys.argv[1:] if argv is None else argv)
    name = top.parse_args(arguments[:1]).command

    command = modules[name]
    parser = argparse.ArgumentParser(prog=f"sim2real {name}", description=command.__doc__)
    command.add_arguments(parser)
    parser.add_argument(
        "--plugin", action="append", default=[], type=Path, metavar="FILE.py", help="your own code to register"
    )
    args = parser.parse_intermixed_args(arguments[1:])
    try:
        from sim2real.registry import load_plugin

        for plugin in args.plugin:
            load_plugin(plugin)
        return int(command.run(args))
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"error: {where}{error.strerror or error}. Files that were already saved are whole.", file=sys.stderr)
        return BAD_INPUT
    except ModuleNotFoundError as error:
        if error.name in POSIX_ONLY:
            print(f"error: `sim2real {name}` needs POSIX terminals. Run it on the robot, or in WSL.", file=sys.stderr)
            return BAD_INPUT
        remedy = "Install it, or every dependency with `pip install .` in a clone"
        print(f"error: `sim2real {name}` needs the module '{error.name}'. {remedy}.", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
