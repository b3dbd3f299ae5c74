"""Films a live robot as MP4 or GIF."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from sim2real.errors import InputError
from sim2real.files import write_atomically
from sim2real.play.camera import Camera
from sim2real.play.ground import Ground
from sim2real.play.live import LiveRobot
from sim2real.play.tour import Tour
from sim2real.robot import Robot

SIZE = (640, 480)
MAX_SECONDS, MIN_SIDE, MAX_SIDE = 600.0, 64, 4096
GIF_PIXELS = 1 << 28  # of all frames: ffmpeg holds them until it has the palette

FORMATS = {".mp4": 0.04, ".gif": 0.06}  # from frame to frame, which is rounded to whole ticks [s]
_PALETTE = "split[a][b];[a]palettegen=max_colors=32[p];[b][p]paletteuse=dither=none"
_ENCODERS = {
    ".mp4": {"codec": "libx264", "pix_fmt_out": "yuv420p", "output_params": ["-crf", "23", "-movflags", "+faststart"]},
    ".gif": {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", _PALETTE]},
}

Shots = Iterator[tuple[np.ndarray, str, np.ndarray | None]]  # the arguments of `Camera.picture` for each frame


def check_clip(path: Path, seconds: float, size: tuple[int, int]) -> None:
    """Refuse what `film` could not write."""
    suffix = path.suffix.lower()
    if suffix not in FORMATS or path.is_dir():
        raise InputError(f"Cannot write a video to {path}. Give a file that ends in {' or '.join(FORMATS)}.")
    if not 0.1 <= seconds <= MAX_SECONDS:
        raise InputError(f"A clip cannot last {seconds:g} s. Give --seconds from 0.1 to {MAX_SECONDS:g}.")
    if not all(MIN_SIDE <= side <= MAX_SIDE and side % 2 == 0 for side in size):
        raise InputError(f"A clip cannot be {size[0]} by {size[1]}. Give even sides from {MIN_SIDE} to {MAX_SIDE}.")
    if suffix == ".gif" and size[0] * size[1] * seconds / FORMATS[suffix] > GIF_PIXELS:
        raise InputError("That GIF would take over 1 GB of memory. Lower --seconds or --size, or write an MP4.")


def film(live: LiveRobot, path: Path, seconds: float, size: tuple[int, int] = SIZE, tour: bool = True) -> None:
    """Run the robot and write the clip. With `tour` it shows what it can do; without, it keeps its commands."""
    guide = Tour(live, seconds) if tour else None
    write(path, seconds, size, live.robot, live.ground, lambda ticks, count: _shots(live, guide, ticks, count))


def write(
    path: Path,
    seconds: float,
    size: tuple[int, int],
    robot: Robot,
    ground: Ground | None,
    shots: Callable[[int, int], Shots],
) -> None:
    """`shots` is told how many ticks lie between two frames, and how many frames there are."""
    check_clip(path, seconds, size)
    ticks = max(1, robot.ticks(FORMATS[path.suffix.lower()]))
    period = ticks * robot.control_dt
    with closing(Camera(robot, *size, ground)) as camera, tempfile.TemporaryDirectory() as folder:
        path.parent.mkdir(parents=True, exist_ok=True)
        clip = Path(folder) / f"clip{path.suffix.lower()}"
        _encode(clip, size, 1 / period, (camera.picture(*shot) for shot in shots(ticks, round(seconds / period))))
        write_atomically(path, clip.read_bytes())


def _shots(live: LiveRobot, guide: Tour | None, ticks: int, count: int) -> Shots:
    qpos = live.qpos
    for _ in range(count):
        if guide:
            guide.steer()
        for _ in range(ticks):
            live.tick()
        qpos = qpos if live.state == "diverged" else live.qpos
        yield qpos, _caption(live), live.ghost


def _caption(live: LiveRobot) -> str:
    """What is asked and what is done, in the directions that are asked for."""
    if live.state == "on the stand":
        return f"stand {live.stand_load}"
    if live.state != "up":
        return live.state
    axes = zip(("forward", "left", "turn"), ("m/s", "m/s", "rad/s"), live.twist, live.speed, strict=True)
    return "\n".join(f"{name} {real:.2f} of {asked:.2f} {unit}" for name, unit, asked, real in axes if asked) or "stand"


def _encode(clip: Path, size: tuple[int, int], fps: float, frames: Iterable[np.ndarray]) -> None:
    """ffmpeg prints its own complaints. `write_frames` ignores its exit status, so the clip is read back."""
    try:
        imageio_ffmpeg.get_ffmpeg_exe()
    except RuntimeError:
        raise InputError("There is no ffmpeg to encode with. Install it, as with `apt install ffmpeg`.") from None
    options = {"quality": None, "macro_block_size": 1, "ffmpeg_log_level": "error", **_ENCODERS[clip.suffix]}
    sent = 0
    try:
        with closing(imageio_ffmpeg.write_frames(clip, size, fps=fps, **options)) as writer:
            writer.send(None)
            for frame in frames:
                writer.send(frame.tobytes())
                sent += 1
        kept, _ = imageio_ffmpeg.count_frames_and_secs(clip)
    except (OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0].rstrip(":.")
    else:
        if kept == sent:
            return
        cause = f"it kept {kept} of {sent} frames"
    raise InputError(
        f"ffmpeg failed ({cause}). Check the free space in {tempfile.gettempdir()}, or name another ffmpeg in "
        "IMAGEIO_FFMPEG_EXE."
    )
