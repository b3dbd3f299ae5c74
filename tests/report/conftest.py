import hashlib
import json
import shutil

import pytest

from sim2real.evaluate import probe
from sim2real.evaluate.stress import AXES
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JobRecord
from sim2real.shipped import asset


@pytest.fixture
def short_trials(monkeypatch):
    monkeypatch.setattr(probe, "SECONDS", 0.1)
    monkeypatch.setattr(probe, "SETTLING", 0)


@pytest.fixture
def make_run():
    """A finished run of the shipped policy, with a planted robustness score and curves."""

    def make(folder, seed=0, score=0.5, overrides=None, task="velocity", **ranges):
        run, shipped = RunFolder(folder), RunFolder(asset("policies", task))
        folder.mkdir(parents=True)
        config = shipped.read_config() | {"seed": seed}
        config["randomization"] |= ranges
        config["physics"]["threads"] = 1
        run.write_config(config)
        shutil.copy(shipped.policy, run.policy)
        shutil.copy(shipped.scorecard, run.scorecard)
        rows = [{"step": k * 10**5, "reward/a": k, "reward/b": -1, "task/difficulty": k / 9} for k in range(10)]
        run.metrics.write_text("".join(json.dumps(row | {"eval/cost": 2}) + "\n" for row in rows))
        axis = {"values": [0, 1], "nominal": 0, "trained": None, "safe": [0, 0], "falls": [0, 1], "error": [0.1, None]}
        stress = {
            "format_version": 1,
            "policy_sha256": hashlib.sha256(run.policy.read_bytes()).hexdigest(),
            "score": score,
            "trials": 16,
            "seconds": 6,
            "unsolved_steps": 0,
            "axes": dict.fromkeys(list(AXES)[:2], axis | {"score": [0.9, 0]}),
            "maps": [{"x": "vin", "y": "vin_drop_gain", "falls": [[0, 1], [1, 1]], "error": [[0.1, None], [None] * 2]}],
            "conditions": {},
        }
        if score is not None:
            run.stress.write_text(json.dumps(stress))
        if overrides is not None:
            JobRecord(overrides=overrides | {"seed": str(seed)}, state="finished").write(folder)
        return run

    return make
