"""Serves a live robot to browsers, in real time."""

import contextlib
import io
import socket
import time
from collections.abc import Callable

import viser

from sim2real.errors import InputError
from sim2real.play.live import LiveRobot
from sim2real.play.panel import Panel
from sim2real.play.scene import Scene, is_narrow
from sim2real.runtime import Policy

TICKS_PER_FRAME = 2
TICKS_PER_PLOT = 10
TICKS_PER_POLL = 50


class Server:
    """A server that listens from construction to `close`. If `port` is taken it takes the next free one.

    Attributes:
        url: Where to open it.
    """

    def __init__(self, title: str, host: str, port: int) -> None:
        _check_address(host, port)
        with contextlib.redirect_stdout(io.StringIO()):  # viser's banner
            self._server = server = viser.ViserServer(host, port, label=title, verbose=False)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{server.get_port()}"
        # The share button would publish the page through an outside service.
        server.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        # The browser's tab. As character references, a policy's name stays text.
        name = "".join(f"&#{ord(letter)};" for letter in f"{title} - sim2real")
        server.gui.add_markdown(f"<title>{name}</title>")

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()


class Viewer(Server):
    """`newer` is asked now and then for a policy to take the first one's place."""

    def __init__(
        self, live: LiveRobot, host: str, port: int, newer: Callable[[], Policy | None] = lambda: None
    ) -> None:
        super().__init__(", ".join(policy.title for policy in live.repertoire.policies), host, port)
        self._live, self._newer = live, newer
        self._scene, self._panel = Scene(self._server, live.robot, live.has_ghosts), Panel(self._server.gui, live)
        folded_for: set[int] = set()

        @self._server.on_client_connect
        def _(client: viser.ClientHandle) -> None:
            @client.camera.on_update
            def fold_once(_: viser.CameraHandle) -> None:  # The view narrows only as the panels take their places.
                if is_narrow(client) and client.client_id not in folded_for:
                    folded_for.add(client.client_id)
                    self._panel.fold_plots()

            fold_once(client.camera)

    def run(self, done: Callable[[], bool] = lambda: False) -> None:
        """The robot moves while a browser is watching. On a slow machine it moves slower; no tick is dropped."""
        live, tick, due = self._live, 0, time.monotonic()
        while not done():
            if self._server.get_clients():
                if tick % TICKS_PER_POLL == 0 and (policy := self._newer()):
                    live.replace_first(policy)
                if self._panel.steer():
                    live.tick()
                    self._panel.sample()
                with self._server.atomic():
                    if tick % TICKS_PER_FRAME == 0 and live.state != "diverged":
                        self._scene.show(live.qpos, live.ground, live.ghost, live.state == "on the stand")
                    if tick % TICKS_PER_PLOT == 0:
                        self._panel.draw()
                tick += 1
            dt = self._live.robot.control_dt
            due = max(due + dt, time.monotonic() - 5 * dt)
            time.sleep(max(0.0, due - time.monotonic()))


def _check_address(host: str, port: int) -> None:
    """viser waits for ever on an address that it cannot bind."""
    if not 0 <= port <= 65535:
        raise InputError(f"There is no port {port}. Give --port a number up to 65535, or 0 for any free port.")
    try:
        family, _, _, _, address = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError):
        raise InputError(f"Cannot listen on '{host}'. Give --host one of this machine's addresses.") from None
