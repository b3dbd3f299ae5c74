"""`sim2real train -m` through failures, a kill and a restart."""

import csv
import json
import re
import shutil
import struct
import time
from pathlib import Path

import onnx
import pytest
from sweep_cases import ITERATION, finish, jobs, start
from wandb.proto.wandb_internal_pb2 import Record

from sim2real.actuators import ServoFit
from sim2real.cli import main
from sim2real.deploy.bundle.manifest import manifest as manifest_of
from sim2real.experiments import sweep as sweep_module
from sim2real.experiments.compose import parse_overrides
from sim2real.experiments.job import plan_job
from sim2real.experiments.sweep_job import SweepJob, folder_name
from sim2real.experiments.sweep_runs import find
from sim2real.learn.logs import read_metrics
from sim2real.robot.copy import ModelFiles
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy
from sim2real.shipped import asset


def interrupt(process, folder):
    while not (folder / "waiting").exists():
        assert process.poll() is None, finish(process)
        time.sleep(0.05)
    process.kill()
    assert "Stopped and saved" in process.communicate()[0]  # The job outlives the sweep only to save.


def mishaps(kinds):
    return "+task.rewards.mishap.weight=1", f"+task.rewards.mishap.kind={kinds}"


def checked(*overrides):
    parsed = parse_overrides(overrides)
    master = sweep_module._master_config(parsed)
    return [job.config for job in sweep_module._checked_jobs(master, sweep_module._settings(master, parsed), [])]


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
    interrupt(start(tmp_path, *command), tmp_path)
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
    unbroken, resumed = onnx.load(first.policy), onnx.load(second.policy)  # They differ only in the mishap.
    assert resumed.graph == unbroken.graph
    assert str(resumed.metadata_props).replace("waits", "none") == str(unbroken.metadata_props)
    assert (first.path.parent / "report.html").is_file()


@pytest.mark.parametrize(
    ("name", "count"), [("actuator_ablation", 4), ("friction_range", 4), ("voltage_sag", 6), ("backlash_width", 4)]
)
def test_each_experiment_is_valid_and_judges_all_its_jobs_alike_on_the_full_servo_model(name, count, capsys):
    configs = checked(f"experiment={name}", "seed=0")
    assert len(configs) == count and "Warning" not in capsys.readouterr().err
    for config in configs:
        judged_on = config.real_actuator or config.actuator
        assert (judged_on.kind, judged_on.params) == ("BacklashEncoderBamActuator", ServoFit.load("xl330/m6"))
        assert config.selection.patience is None


def test_the_experiments_follow_the_robots_profile(capsys):
    configs = checked("experiment=voltage_sag", "seed=0", "robot.battery.voltage=14.8")
    assert {config.randomization.vin_range for config in configs} == {(14.8, 14.8), (12.4, 16.8)}
    assert {config.randomization.vin_drop_gain_range[1] for config in configs} == {0, 0.4, 1.2}
    assert configs[0].randomization.vin_min == 10 and "Warning" not in capsys.readouterr().err
    configs = checked("experiment=search", "robot.delay_range=[0.04,0.06]", "robot.scale={length:4,mass:1}")
    assert {config.randomization.delay_range[1] for config in configs} == {0.04, 0.12}
    assert {config.randomization.push_speed for config in configs} == {0, 1.6}


@pytest.mark.parametrize(
    ("arguments", "apart_in"),
    [
        ("actuator.kp=100,200 task.rewards.progress.weight=1,2", None),
        ("randomization.daemon_share=0,1 task.commands.stand_share=0.1,0.2", None),
        ("task=velocity_rough task.terrain.levels=2,3 task.promote_at=0.5,0.6", None),
        ("task=velocity_rough task.terrain.slope=0.1,0.2", "task.terrain.slope"),
        ("task.commands.vx_range.1=0.2,0.5", "task.commands.vx_range"),
        ("task=ball_kick task.ball.spot=[0.09,0.042],[0.09,-0.042]", "task.ball.spot"),
        ("task=velocity,velstand", "task.name"),
        ("robot.control_hz=50,100", "robot.control_hz"),
        ("randomization.vin_range=[7,8],[11,12.6]", "robot.battery"),
        ("actuator.max_current=0.5,1", "servos.max_current"),
        ("actuator.max_current=0.5,1 +actuator@real_actuator=bam_backlash", None),
    ],
)
def test_jobs_are_in_one_group_unless_they_are_judged_apart(arguments, apart_in, capsys):
    checked(*arguments.split())
    said = capsys.readouterr().err
    assert f"differ in {apart_in}" in said if apart_in else "Warning" not in said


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
        ("-m hydra/sweeper=optuna randomization.daemon_share=interval(0.5,1.5)", "daemon_share=1.5"),
        ("-m hydra/sweeper=optuna randomization.imu_lag_share=0.1,7,0.2", "imu_lag_share=7"),
        ("-m hydra/sweeper=optuna randomization.imu_lag_share=range(0,3)", "imu_lag_share=2"),
        ("-m hydra/sweeper=optuna task.commands.vx_range.1=interval(0.1,0.5)", "do not compare"),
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
    assert main(command) == 1 and "actuator.params.kt changed" in capsys.readouterr().err
    assert len(jobs(tmp_path)) == 2


def test_an_edited_model_is_named_and_trained_anew_and_a_moved_project_goes_on(tmp_path):
    project = tmp_path / "project"
    model = ModelFiles(asset("robots", "microduck", "microduck.xml")).write(project / "models")
    command = (*mishaps("waits"), "logger=none", "run_dir=sweep")
    (project / "mishaps").touch()
    interrupt(start(project, *command, f"robot.path={model}"), project)
    (project / "mishaps").unlink()
    (old,) = map(RunFolder, jobs(project))
    begun, before = read_metrics(old), ModelFiles(model).digest

    heavier = re.sub(
        r'(<inertial[^>]* mass=")([^"]+)', lambda m: f"{m[1]}{3 * float(m[2])}", model.read_text(), count=1
    )
    model.write_text(heavier)
    output = finish(start(project, *command, f"robot.path={model}"))
    assert "microduck.xml has changed: the mass of body" in output and "Group 2" in output
    assert output.count("These results are of an earlier microduck.xml") == 1
    (new,) = (RunFolder(run) for run in jobs(project) if run != old.path)
    assert new.read_config()["robot"]["scale"]["mass"] > 1.2 and read_metrics(old)[: len(begun)] == begun
    judged_on = [json.loads(run.scorecard.read_text())["conditions"]["robot"]["digest"] for run in (old, new)]
    assert judged_on == [before, ModelFiles(model).digest]

    moved = project.rename(tmp_path / "moved")
    output = finish(start(moved, *command, f"robot.path={moved / 'models' / model.name}"))
    assert "already finished" in output and "started" not in output and "Runs: 2 finished" in output


STORED = Path(__file__).parents[1] / "stored" / "format_1_sweep"
STORED_COMMAND = ("logger=none", "physics.threads=1", "algorithm.actor_hidden=[8]", "algorithm.critic_hidden=[8]")


@pytest.mark.parametrize("old_default", [None, 0.123])
def test_a_version_1_sweep_goes_on_with_the_same_command(tmp_path, old_default):
    """Its first job is finished, and its second had just begun. A release may also have changed a default since."""
    sweep = shutil.copytree(STORED, tmp_path / "runs" / "sweep-seed-625d9bfc")
    first, second = map(RunFolder, jobs(sweep))
    for run in (first, second) if old_default else ():
        run.config.write_text(re.sub(r"fall_penalty: \S+", f"fall_penalty: {old_default}", run.config.read_text()))
    before = {file: file.read_bytes() for file in first.path.iterdir()}
    for finished in (1, 2):
        output = finish(start(tmp_path, "seed=0,1", *STORED_COMMAND))
        assert output.count("already finished") == finished and list(jobs(tmp_path)) == [first.path, second.path]
        assert re.search(r"the common settings .* 2 of 2", output) and "Group" not in output
    assert {file: file.read_bytes() for file in before} == before and (sweep / "report.html").is_file()
    if old_default:
        assert "keep their own" in output and second.read_config()["task"]["fall_penalty"] == old_default


def test_a_version_1_run_is_not_taken_for_a_job_whose_own_config_file_has_changed():
    first = next(iter(jobs(STORED).items()))
    overrides = [f"{key}={text}" for key, text in first[1]["overrides"].items()]
    assert find(STORED, checked(*overrides)[0], first[1]["overrides"]) == first[0]
    assert find(STORED, checked(*overrides, "task.fall_penalty=1")[0], first[1]["overrides"]) is None


def test_the_manifest_has_the_trained_gain_when_jobs_are_judged_on_one_set_of_servos(tmp_path):
    servos = ("actuator.kp=100", "actuator.params=xl330/m1", "+actuator@real_actuator=bam_backlash")
    finish(start(tmp_path, *servos, "robot.servos.kp=null,150", "logger=none"))
    assert len(jobs(tmp_path)) == 2
    for run in jobs(tmp_path):
        manifest = manifest_of(Policy.load(run), json.loads((run / "scorecard.json").read_text()))
        judged_on = manifest["eval"]["conditions"]["actuator"]
        assert (judged_on["params"]["model"], judged_on["kp"]) == ("m6", 100)
        assert set(re.findall(r"gain\W+(\d+)", json.dumps(manifest["daemon_settings"]))) == {"100"}


def test_a_runs_folder_has_a_plain_name_whatever_was_swept():
    assert folder_name("vin_range-[6.5,8.2]_seed-0", "ab") == "vin_range-6.5-8.2_seed-0-ab"
    assert folder_name("../../<é>", "ab") == "run-ab"
    assert len(folder_name("x" * 999, "ab")) < 100
