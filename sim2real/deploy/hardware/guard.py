"""A second process that turns the torque off if this one dies or hangs.

It stands in for the watchdog that Feetech's servos lack. It is no help once the port or the computer is gone. This
file is also that process's program, so it imports only the standard library.
"""

import os
import select
import signal
import sys
import time

PATIENCE = 0.5  # [s] without a beat, on top of the bus's own waits, after which the loop counts as hung
REPEATS = 3  # The first packet may run into one that was cut short.


class Guard:
    """Once made, it sends `packet` to the open port `port` when this process ends without `dismiss`.

    Args:
        patience: It also does so after this long without a `beat` [s]; None for never.
        disarm: Goes before `packet` in that case. A loop that hung just after a beat still sends one goal when it
            wakes up, and this must make that goal harmless.
    """

    def __init__(self, port: int, packet: bytes, patience: float | None, disarm: bytes) -> None:
        import subprocess

        line = [sys.executable, "-I", "-S", __file__, str(port), packet.hex(), str(patience or 0), disarm.hex()]
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(line, 0, stdin=pipe, stdout=pipe, pass_fds=[port], start_new_session=True)
        assert self._process.stdin and self._process.stdout
        self._beats = self._process.stdin
        with self._process.stdout as ready:
            ready.read(1)
        os.set_blocking(self._beats.fileno(), False)

    def beat(self) -> bool:
        """Return whether it is still on guard. If not, it has turned the torque off."""
        try:
            self._beats.write(b".")
        except BrokenPipeError:
            return False
        return True

    def dismiss(self) -> None:
        self._process.kill()
        self._process.wait()
        self._beats.close()


def _watch(port: int, packet: bytes, patience: float | None, disarm: bytes) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # A service manager signals every process at once.
        signal.signal(number, signal.SIG_IGN)
    os.write(1, b".")
    while (in_time := select.select([0], [], [], patience)[0]) and os.read(0, 4096):
        pass
    os.close(0)  # From here on a beat fails, so a loop that wakes up sends no more goals.
    for _ in range(REPEATS):
        try:
            os.write(port, packet if in_time else disarm + packet)
        except BlockingIOError:
            pass
        except OSError:
            return
        time.sleep(0.02)


if __name__ == "__main__":
    _watch(int(sys.argv[1]), bytes.fromhex(sys.argv[2]), float(sys.argv[3]) or None, bytes.fromhex(sys.argv[4]))
