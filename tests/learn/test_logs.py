"""Losing a logger never ends training."""

import sys
from unittest import mock

import pytest

from sim2real.learn.logs import LoggerConfig, RunLog, read_metrics
from sim2real.runs.folder import RunFolder


@pytest.mark.parametrize("failing", ["init", "log", "log_artifact", "finish"])
def test_a_failing_wandb_is_reported_once_and_the_metrics_are_kept(tmp_path, monkeypatch, capsys, failing):
    wandb = mock.MagicMock()
    getattr(wandb if failing == "init" else wandb.init.return_value, failing).side_effect = ConnectionError("gone")
    monkeypatch.setitem(sys.modules, "wandb", wandb)
    run = RunFolder(tmp_path)
    log = RunLog(run, LoggerConfig(kind="wandb"), {}, 0)
    for step in (1, 2):
        log.write(step, {"x": step / 2})
    log.conclude({"cost": 1.0})
    log.close(False)
    assert read_metrics(run) == [{"step": 1, "x": 0.5}, {"step": 2, "x": 1.0}]
    assert capsys.readouterr().err.count("logger failed (gone)") == 1


def test_a_resumed_run_stays_one_wandb_run(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", wandb := mock.MagicMock())
    for first_step in (0, 100):
        RunLog(RunFolder(tmp_path), LoggerConfig(kind="wandb"), {}, first_step).close(False)
    first, second = (call.kwargs for call in wandb.init.call_args_list)
    assert first["id"] == second["id"] and first["mode"] == "offline"
