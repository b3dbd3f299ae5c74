"""As on Windows: with neither POSIX terminals nor their signals, no command ends in a traceback."""

import subprocess
import sys

SCRIPT = """
import signal, sys

import serial  # It has a Windows half of its own.

for name in ("SIGHUP", "SIGQUIT", "SIGKILL", "SIGTSTP", "SIGCONT", "SIGSTOP", "SIGTTIN", "SIGTTOU", "SIGPIPE"):
    delattr(signal, name)
sys.modules.update(dict.fromkeys(("termios", "fcntl", "pty", "tty")))

from sim2real.cli import main

print(*(main(line.split()) for line in sys.argv[1:]))
"""
LINES = (
    "drive velocity --port COM3",
    "doctor --port COM3",
    "calibrate velocity --port COM3 --out bus.json",
    "record --port COM3 --out logs --mass 0.25 --arm-mass 0.02 --length 0.1",
    "virtual velocity",
)


def test_each_hardware_command_says_what_it_needs(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT, *LINES], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == ["2"] * len(LINES), done.stderr
    assert done.stderr.count("needs POSIX terminals") == len(LINES), done.stderr
