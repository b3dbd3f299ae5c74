"""A gamepad, through SDL's game controller API, which gives every known pad one layout and reports its loss."""

import ctypes
import os
import queue
import threading
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from sim2real.deploy.hardware.controls import EMERGENCY, GAMEPAD_LOST, Controls, End
from sim2real.errors import InputError
from sim2real.runtime.repertoire import Repertoire

POLL_PERIOD = 0.005  # [s]
DEAD_ZONE, PRESSED = 0.1, 0.5  # of a stick's and of a trigger's travel
LEFT_X, LEFT_Y, RIGHT_X, RIGHT_Y, LEFT_TRIGGER, RIGHT_TRIGGER = range(6)  # SDL's axes
# Full stick is the end of what the policy trained on. These are for one that does not tell.
HEAD_RANGE = 0.3  # [rad]
# The height, as a share of the trunk's, and roll and pitch [rad]. The official walker trains on little of either.
BODY_RANGES = {"stand": (0.25, 0.25), "walk": (0.04, 0.05)}
MOVE_BUTTONS = {
    **{"x": "X", "y": "Y", "leftshoulder": "Left bumper", "rightshoulder": "Right bumper"},
    **{"dpup": "Up", "dpdown": "Down", "dpleft": "Left", "dpright": "Right"},
}
ENDS = {"b": End("Ended from the gamepad."), "back": EMERGENCY}
LOST = End("The gamepad is gone.", GAMEPAD_LOST)


def load_sdl() -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):  # It says where it found the library.
            import sdl2
    except (ImportError, RuntimeError):
        raise InputError("A gamepad needs SDL. Install it with `pip install pysdl2 pysdl2-dll`.") from None
    sdl2.SDL_SetHint(b"SDL_NO_SIGNAL_HANDLERS", b"1")
    sdl2.SDL_SetHint(b"SDL_JOYSTICK_ALLOW_BACKGROUND_EVENTS", b"1")  # There is no window.
    if sdl2.SDL_InitSubSystem(sdl2.SDL_INIT_GAMECONTROLLER):
        raise InputError(f"SDL cannot start: {sdl2.SDL_GetError().decode(errors='replace')}. Use the keyboard.")
    return sdl2


class Gamepad(Controls):
    """SDL is asked in a thread of its own, since it opens and closes devices when any is plugged in or pulled.

    Args:
        which: A part of the pad's name, or its device file; empty for the only one.

    Attributes:
        rounds: How often that thread has taken all of SDL's events.
    """

    help = (
        "A starts the policy. The left stick walks and the right stick turns. With the left trigger held the sticks\n"
        "steer the head, and with the right one the body. B lowers the robot and ends the run. Back (Select) is the\n"
        "emergency stop."
    )

    def __init__(self, which: str, max_twist: Sequence[float], repertoire: Repertoire) -> None:
        super().__init__(max_twist)
        self._which, self._steering = which, _steering(self._scale, repertoire)
        self._moves = self._bind(list(repertoire.moves), MOVE_BUTTONS, "gamepad")
        self._axes = [0.0] * 6  # Forward, left and pressed are positive.
        self._presses: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._closing, self._thread = threading.Event(), threading.Thread(target=self._listen, daemon=True)
        self.started, self.rounds = False, 0

    def __enter__(self) -> Self:
        self._sdl = sdl = load_sdl()
        try:
            self._pad = sdl.SDL_GameControllerOpen(_find(sdl, self._which))
            if not self._pad:
                raise InputError(f"Cannot open the gamepad: {sdl.SDL_GetError().decode(errors='replace')}.")
        except InputError:
            sdl.SDL_QuitSubSystem(sdl.SDL_INIT_GAMECONTROLLER)
            raise
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(1.0)
        if not self._thread.is_alive():
            self._sdl.SDL_GameControllerClose(self._pad)
            self._sdl.SDL_QuitSubSystem(self._sdl.SDL_INIT_GAMECONTROLLER)

    def poll(self, now: float) -> Mapping[str, np.ndarray]:
        while not self._presses.empty():
            button = self._presses.get()
            self.started |= button == "a"
            if button in ENDS:
                self._ask_to_end(ENDS[button])
            if button in self._moves:
                self.asked.append(self._moves[button])
        axes = list(self._axes)
        if not self._thread.is_alive():
            self._ask_to_end(LOST)
            axes = [0.0] * 6
        steered = "body_command" if axes[RIGHT_TRIGGER] > PRESSED else "twist"
        steered = "head_command" if axes[LEFT_TRIGGER] > PRESSED else steered
        return {name: (matrix @ axes[:4]) * (name == steered) for name, matrix in self._steering.items()}

    def _listen(self) -> None:
        """It ends when the pad is gone."""
        sdl, event = self._sdl, self._sdl.SDL_Event()
        own = sdl.SDL_JoystickInstanceID(sdl.SDL_GameControllerGetJoystick(self._pad))
        while sdl.SDL_GameControllerGetAttached(self._pad) and not self._closing.wait(POLL_PERIOD):
            while sdl.SDL_PollEvent(ctypes.byref(event)):
                if event.type == sdl.SDL_CONTROLLERAXISMOTION and event.caxis.which == own:
                    axis, value = event.caxis.axis, event.caxis.value / 32767
                    beyond = min(1.0, max(0.0, abs(value) - DEAD_ZONE) / (1 - DEAD_ZONE))
                    self._axes[axis] = value if axis >= LEFT_TRIGGER else -beyond if value > 0 else beyond
                elif event.type == sdl.SDL_CONTROLLERBUTTONDOWN and event.cbutton.which == own:
                    self._presses.put(sdl.SDL_GameControllerGetStringForButton(event.cbutton.button).decode())
            self.rounds += 1


def _find(sdl: Any, which: str) -> int:
    """The index of the pad. SDL knows it by its event device, of which a /dev/input/js* device is a sibling."""
    path = Path(os.path.realpath(which))
    devices = {path.name, *(node.name for node in Path("/sys/class/input", path.name, "device").glob("event*"))}
    names, found = [], []
    for index in range(sdl.SDL_NumJoysticks()):
        name = (sdl.SDL_JoystickNameForIndex(index) or b"").decode(errors="replace")
        device = Path(os.fsdecode(sdl.SDL_JoystickPathForIndex(index) or b"")).name
        names.append(name if sdl.SDL_IsGameController(index) else f"{name} (of no known layout)")
        if sdl.SDL_IsGameController(index) and (which.lower() in name.lower() or device in devices):
            found.append(index)
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"There are {len(found)} gamepads: {', '.join(names)}. Give --gamepad a name or a device.")
    raise InputError(
        f"Cannot open the gamepad{' ' + which if which else ''}: SDL finds {', '.join(names) or 'none'}. Connect it, "
        "and see that you are in the input group. SDL_GAMECONTROLLERCONFIG can give a pad its layout."
    )


def _steering(max_twist: np.ndarray, repertoire: Repertoire) -> dict[str, np.ndarray]:
    """For each command block that the policies take, the matrix that makes it of the four stick axes."""
    interface, body = repertoire.resting.interface, repertoire.body
    twist, head, pose = np.zeros((3, 4)), np.zeros((len(interface.head_joints), 4)), np.zeros((6, 4))
    twist[(0, 1, 2), (LEFT_Y, LEFT_X, RIGHT_X)] = max_twist
    if body is None:
        return {"twist": twist}
    # The right stick looks around, with the joints nearest the head. The left one takes those that remain.
    free = {0: [(LEFT_X, -1)], 1: [(RIGHT_Y, -1), (LEFT_Y, 1)], 2: [(RIGHT_X, 1)]}  # by the trunk's axis: stick, sign
    for name in reversed([name for name in body.hinges if name in interface.head_joints]):
        axis = body.hinges[name].axis
        if sticks := free[about := int(np.argmax(np.abs(axis)))]:
            stick, sign = sticks.pop(0)
            head[interface.head_joints.index(name), stick] = sign * np.sign(axis[about])
    pose[(2, 3, 4), (LEFT_Y, RIGHT_X, RIGHT_Y)] = 1, -1, 1
    rise, lean = BODY_RANGES.get(interface.role.slot, BODY_RANGES["walk"])
    reach = {"head_command": np.array(HEAD_RANGE), "body_command": np.array([0, 0, rise * body.height, lean, lean, 0])}
    reach |= {
        name: np.abs(ends).max(axis=0) for name, ends in repertoire.resting.training.get("command_limits", {}).items()
    }
    blocks = {
        name: matrix * reach[name][..., None] for name, matrix in (("head_command", head), ("body_command", pose))
    }
    sizes = dict(interface.layout.blocks)
    return {"twist": twist} | {name: matrix for name, matrix in blocks.items() if sizes.get(name) == len(matrix) > 0}
