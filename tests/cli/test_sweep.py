"""`sim2real train -m` through failures, a kill and a restart."""

import csv
import json
import struct
import time
from pathlib import Path

import pytest
from sweep_cases import ITERATION, finish, jobs, start
from wandb.proto.wandb_internal_pb2 import Record

from sim2real.cli import main
from sim2real.experiments import sweep as sweep_module
from sim2real.experiments.compose import parse_overrides
from sim2real.experiments.job import plan_job
from sim2real.experiments.sweep_job import SweepJob, folder_name
from sim2real.learn.logs import read_metrics
from sim2real.runs.folder import RunFolder
from sim2real.shipped import asset


def mishaps(kinds):
    return "+task.rewards.mishap.weight=1", f"+task.rewards.mishap.kind={kinds}"


def wandb_records(file):
    """W&B's log is LevelDB's: blocks of 32 kB that hold records, or pieces of them, behind headers of 7 bytes."""
    data, at, pieces = file.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (room := -at % 32768) and room < 7:
            at += room
            continue
        size, kind = struct.unpack_from("<HB", data, at + 4)
        pieces += data[at + 7 : at + 7 + size]
        at += 7 + size
        if kind in (1, 4):
            yield Record.FromString(pieces)
            pieces = b""


def test_failed_jobs_stop_no_other_and_wandb_has_a_run_for_each(tmp_path):
    (tmp_path / "mishaps").touch()
    output = finish(start(tmp_path, *mishaps("raises,dies,none"), "logger=wandb", "run_dir=my sweep é"), status=1)
    sweep = tmp_path / "my sweep é"
    died, good, raised = runs = jobs(sweep)
    assert [record["state"] for record in runs.values()] == ["failed", "finished", "failed"]
    assert f"{raised.name} failed: ZeroDivisionError: on purpose" in output and "Killed" in runs[died]["error"]
    with (sweep / "report.csv").open() as file:
        assert [row["state"] for row in csv.DictReader(file)] == ["failed", "finished", "failed"]

    assert len({(run / "wandb" / "id").read_text() for run in runs}) == 3
    logs = {}
    for run, status in ((good, 0), (raised, 1)):
        (file,) = run.glob("wandb/offline-*/*.wandb")
        records = logs[run] = list(wandb_records(file))
        head = next(record.run for record in records if record.HasField("run"))
        assert (head.run_group, head.display_name) == (sweep.name, run.name)
        assert {item.key: item.value_json for item in head.config.update}["num_envs"] == "16"
        assert [record.exit.exit_code for record in records if record.HasField("exit")] == [status]
    assert sum(record.HasField("history") for record in logs[good]) == 4
    summary = {item.key: json.loads(item.value_json) for record in logs[good] for item in record.summary.update}
    assert summary["scorecard/verdict"] == "standing"
    assert summary["robustness"] == json.loads((good / "stress.json").read_text())["score"]
    (artifact,) = (record.artifact for record in logs[good] if record.HasField("artifact"))
    assert {"policy.onnx", "scorecard.json"} <= {entry.path for entry in artifact.manifest.contents}


def test_a_killed_sweep_continues_and_loses_nothing(tmp_path):
    (tmp_path / "mishaps").touch()
    command = (*mishaps("none,waits"), "logger=none")
    process = start(tmp_path, *command)
    while not (tmp_path / "waiting").exists():
        assert process.poll() is None, finish(process)
        time.sleep(0.05)
    process.kill()
    assert "Stopped and saved" in process.communicate()[0]  # The job outlives the sweep only to save.
    first, second = map(RunFolder, jobs(tmp_path))
    before = {file: file.stat().st_mtime_ns for file in first.path.glob("[!.]*")}
    begun = read_metrics(second)
    assert first.policy in before and not second.policy.exists() and 2 <= len(begun) < 4

    (tmp_path / "mishaps").unlink()
    output = finish(start(tmp_path, *command, "physics.threads=1"))
    assert f"{first.path.name}: already finished" in output and len(jobs(tmp_path)) == 2
    assert {file: file.stat().st_mtime_ns for file in before} == before
    assert read_metrics(second)[: len(begun)] == begun
    assert [row["step"] for row in read_metrics(second)] == [ITERATION * k for k in (1, 2, 3, 4)]
    assert second.policy.read_bytes() == first.policy.read_bytes()  # The two differ only in the interruption.
    assert (first.path.parent / "report.html").is_file()


@pytest.mark.parametrize(
    ("name", "count"), [("actuator_ablation", 4), ("friction_range", 4), ("voltage_sag", 6), ("backlash_width", 4)]
)
def test_each_experiment_is_valid_and_judges_all_its_jobs_on_the_full_servo_model(name, count):
    parsed = parse_overrides([f"experiment={name}", "seed=0"])
    master = sweep_module._master_config(parsed)
    configs = sweep_module._checked_jobs(master, sweep_module._settings(master, parsed), [])
    assert len(configs) == count and master.hydra.sweeper.params.seed == "0,1,2"
    for config, _ in configs:
        judged_on = config["real_actuator"] or config["actuator"]
        assert (judged_on["kind"], judged_on["params"]) == ("BacklashEncoderBamActuator", "xl330/m6")
        assert config["selection"]["patience"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-m seed=0,1 resume=x", "same command"),
        ("-m sed=0,1", "Closest: 'seed'"),
        ("-m seed=0,1 num_env=8", "Closest: 'num_envs'"),
        ("-m seed=0,0", "each value once"),
        ("-m seed=range(3,1)", "no jobs"),
        ("-m run_dir=a,b", "cannot be swept"),
        ("-m randomization.vin_range=[7,8],[8,7]", "In the job randomization.vin_range=[8,7]: "),
        ("-m randomization.push_speed=interval(0,1)", "hydra/sweeper=optuna"),
        ("-m hydra/launcher=joblib hydra.launcher.n_jobs=9999", "too many"),
        ("-m run_dir=.", "not a sweep"),
        ("experiment=actuator_ablation", "Add -m"),
        ("hydra/launcher=joblib", "Add -m"),
    ],
)
def test_bad_input_gets_one_message_before_anything_is_written(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").touch()
    assert main(["train", *arguments.split()]) == 2
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert [file.name for file in tmp_path.iterdir()] == ["mine.txt"]


def test_a_sweep_does_not_pass_off_old_runs_for_a_servo_fit_that_has_changed(tmp_path, monkeypatch, capsys):
    def begin_only(job, order, log):
        order = json.loads(order)
        RunFolder(Path(order["folder"])).write_config(plan_job(order["values"] | {"run_dir": None}, []).config.plain())
        return 1

    monkeypatch.setattr(SweepJob, "_run_child", begin_only)
    fit, values = tmp_path / "fit.json", json.loads(asset("servos", "xl330", "m6.json").read_text())
    command = ["train", "-m", f"actuator.params={fit}", f"run_dir={tmp_path / 'sweep'}"]
    fit.write_text(json.dumps(values))
    assert main(command) == 1
    fit.write_text(json.dumps(values | {"kt": values["kt"] * 1.1}))
    assert main(command) == 2 and "has changed" in capsys.readouterr().err


def test_a_runs_folder_has_a_plain_name_whatever_was_swept():
    assert folder_name("vin_range-[6.5,8.2]_seed-0", "ab") == "vin_range-6.5-8.2_seed-0-ab"
    assert folder_name("../../<é>", "ab") == "run-ab"
    assert len(folder_name("x" * 999, "ab")) < 100
