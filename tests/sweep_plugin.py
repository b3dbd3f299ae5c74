"""A `--plugin` that makes a job take seconds: judging is cut short, and a reward term can fail or wait on purpose."""

import dataclasses
import os
import signal
import time
from pathlib import Path

import numpy as np
import torch

from sim2real.env import reward
from sim2real.evaluate import probe
from sim2real.evaluate.scorecard import Check
from sim2real.registry import PROBES, SCORECARDS
from sim2real.report import single

probe.SECONDS, probe.SETTLING = 0.2, 0
PROBES.register(dataclasses.replace(PROBES["velocity"], commands=((0.01, 0.0, 0.0),)), "velocity")
single.write_run_report = lambda run: run.report.write_text("The page has tests of its own.")


@SCORECARDS.named("velocity")
def short_scorecard(bench, policy, brief):
    height = float(bench.run(policy, lambda _: {}, np.array([False]), 0.1).height.min())
    checks = [Check("height", height, 0.05, "m", at_least=True)]
    return {"checks": checks, "verdict": "standing", "cost": 1 - height, "summary": {"height_m": height}}


@reward
def mishap(env, kind: str):
    """While the file `mishaps` is in the working folder, it strikes in the third iteration."""
    env.mishap_calls = getattr(env, "mishap_calls", 0) + 1
    if env.mishap_calls == 20 and Path("mishaps").exists():
        if kind == "raises":
            raise ZeroDivisionError("on purpose")
        if kind == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        if kind == "waits":
            # Until the job is told to stop: its handler gives way to the usual one after the first signal.
            handler, end = signal.getsignal(signal.SIGTERM), time.monotonic() + 120
            Path("waiting").touch()
            while signal.getsignal(signal.SIGTERM) is handler and time.monotonic() < end:
                time.sleep(0.05)
    return torch.zeros(env.num_envs)
