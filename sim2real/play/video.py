"""Films a live robot as MP4 or GIF."""

import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from sim2real.errors import InputError
from sim2real.files import write_atomically
from sim2real.physics.simulation import CONTROL_DT
from sim2real.play.camera import Camera
from sim2real.play.live import LiveRobot
from sim2real.play.tour import Tour

SIZE = (640, 480)
MAX_SECONDS, MIN_SIDE, MAX_SIDE = 600.0, 64, 4096
GIF_PIXELS = 1 << 28  # of all frames: ffmpeg holds them until it has the palette

FORMATS = {  # ticks to a frame, and ffmpeg's options
    ".mp4": (2, ["-c:v", "libx264", "-crf", "23", "-pix_fmt", "yuv420p", "-movflags", "+faststart"]),
    ".gif": (3, ["-vf", "split[a][b];[a]palettegen=max_colors=32[p];[b][p]paletteuse=dither=none"]),
}


def check_clip(path: Path, seconds: float, size: tuple[int, int]) -> None:
    """Refuse what `film` could not write."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS or path.is_dir():
        raise InputError(f"Cannot write a video to {path}. Give a file that ends in {' or '.join(FORMATS)}.")
    if not 0.1 <= seconds <= MAX_SECONDS:
        raise InputError(f"A clip cannot last {seconds:g} s. Give --seconds from 0.1 to {MAX_SECONDS:g}.")
    if not all(MIN_SIDE <= side <= MAX_SIDE and side % 2 == 0 for side in size):
        raise InputError(f"A clip cannot be {size[0]} by {size[1]}. Give even sides from {MIN_SIDE} to {MAX_SIDE}.")
    if suffix == ".gif" and size[0] * size[1] * seconds / (FORMATS[suffix][0] * CONTROL_DT) > GIF_PIXELS:
        raise InputError("That GIF would take over 1 GB of memory. Lower --seconds or --size, or write an MP4.")


def film(live: LiveRobot, path: Path, seconds: float, size: tuple[int, int] = SIZE, tour: bool = True) -> None:
    """Run the robot and write the clip. With `tour` it shows what it can do; without, it keeps its commands."""
    check_clip(path, seconds, size)
    ticks, options = FORMATS[path.suffix.lower()]
    with closing(Camera(live.robot, *size, live.ground)) as camera, tempfile.TemporaryDirectory() as folder:
        path.parent.mkdir(parents=True, exist_ok=True)
        clip = Path(folder) / f"clip{path.suffix.lower()}"
        source = [
            "-f",
            "rawvideo",
            "-pix_fmt",
            "rgb24",
            "-s",
            "{}x{}".format(*size),
            "-r",
            str(1 / (ticks * CONTROL_DT)),
        ]
        _encode([*source, "-i", "-", *options, str(clip)], _frames(live, camera, seconds, ticks, tour))
        write_atomically(path, clip.read_bytes())


def _frames(live: LiveRobot, camera: Camera, seconds: float, ticks: int, tour: bool) -> Iterator[np.ndarray]:
    count, qpos = round(seconds / (ticks * CONTROL_DT)), live.qpos
    guide = Tour(live, seconds) if tour else None
    for _ in range(count):
        if guide:
            guide.steer()
        for _ in range(ticks):
            live.tick()
        qpos = qpos if live.state == "diverged" else live.qpos
        yield camera.picture(qpos, _caption(live))


def _caption(live: LiveRobot) -> str:
    """What is asked and what is done, in the directions that are asked for."""
    if live.state == "on the stand":
        return f"stand {live.stand_load}"
    if live.state != "up":
        return live.state
    axes = zip(("forward", "left", "turn"), ("m/s", "m/s", "rad/s"), live.twist, live.speed, strict=True)
    return "\n".join(f"{name} {real:.2f} of {asked:.2f} {unit}" for name, unit, asked, real in axes if asked) or "stand"


def _encode(arguments: list[str], frames: Iterable[np.ndarray]) -> None:
    try:
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-loglevel", "error", *arguments]
    except RuntimeError:
        raise InputError("There is no ffmpeg to encode with. Install it, as with `apt install ffmpeg`.") from None
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin is not None
        with suppress(BrokenPipeError):  # ffmpeg gave up, and says why below.
            for frame in frames:
                ffmpeg.stdin.write(frame.tobytes())
        _, complaint = ffmpeg.communicate()
    if ffmpeg.returncode:
        raise OSError(f"ffmpeg failed ({' '.join(complaint.decode(errors='replace').split())[-200:]})")
