"""The devices that Warp runs on, and how much memory they have free."""

import os
import sys
import tempfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import psutil
import warp as wp

from sim2real.errors import InputError

NO_DRIVER = b"Could not find or load the NVIDIA CUDA driver"
STDERR = 2


@cache
def start_warp() -> None:
    """Initialise Warp without the warning that its native library prints on every machine that has no NVIDIA GPU.

    The library writes it straight to the C stream, past Warp's log level and `sys.stderr`.
    """
    with tempfile.TemporaryFile() as held:
        sys.stderr.flush()
        usual = os.dup(STDERR)
        os.dup2(held.fileno(), STDERR)
        try:
            wp.init()
        finally:
            os.dup2(usual, STDERR)
            os.close(usual)
            held.seek(0)
            os.write(STDERR, b"".join(line for line in held if NO_DRIVER not in line))


def check_device(device: str) -> None:
    """Refuse a device that Warp and torch cannot both use."""
    if device == "cpu":
        return
    kind, colon, index = device.partition(":")
    if kind != "cuda" or (colon and not index.isdecimal()):
        raise InputError(f"Unknown device '{device}'. Use cpu, cuda or cuda:N.")
    start_warp()
    found = wp.get_cuda_device_count()
    driver, toolkit = wp.get_cuda_driver_version(), wp.get_cuda_toolkit_version()
    if not found and driver and toolkit and driver[0] < toolkit[0]:
        raise InputError(
            f"This Warp is built for CUDA {toolkit[0]}, and the NVIDIA driver has CUDA {driver[0]}.{driver[1]}. Update "
            f"the driver, or install the +cu{driver[0]} wheel of Warp {wp.__version__} from its GitHub releases."
        )
    if int(index or 0) >= found:
        raise InputError(f"device={device} needs an NVIDIA GPU and its driver; {found} were found. Use device=cpu.")
    if int(index or 0) >= import_module("torch").cuda.device_count():
        raise InputError(f"device={device} needs a CUDA build of torch. Install one, or use device=cpu.")


def can_capture(device: wp.Device) -> bool:
    """Whether launches can be recorded as a graph. On a GPU, whatever allocates among them needs a memory pool."""
    return bool(device.is_cpu or wp.is_mempool_enabled(device))


def free_memory(device: str) -> int:
    """The bytes that this process can still take on `device`."""
    if device != "cpu":
        start_warp()
        return int(wp.get_device(device).free_memory)
    return min([int(psutil.virtual_memory().available), *_cgroup_memory()])


def _cgroup_memory(root: Path = Path("/sys/fs/cgroup"), own: Path = Path("/proc/self/cgroup")) -> list[int]:
    """What a container or a cluster's job has left under each of its limits, which psutil does not see.

    Cached files give way, so they do not count.
    """
    group = Path()
    with suppress(OSError, StopIteration):
        group = Path(next(line[4:] for line in own.read_text().splitlines() if line.startswith("0::/")))
    left = []
    for folder in (root / part for part in (group, *group.parents)):
        with suppress(OSError, ValueError, KeyError):  # No limit is written as "max".
            left.append(int((folder / "memory.max").read_text()) - _table(folder / "memory.stat")["anon"])
    return left


def _table(file: Path) -> dict[str, int]:
    return {name: int(value) for name, value, *_ in map(str.split, file.read_text().splitlines())}
