import json
import shlex
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import yaml
from bam.model import load_model
from bench_logs import M1, M3, NAMES, identify, make_log, make_logs, saved
from engine_cases import simulation

from sim2real.actuators import ServoFit
from sim2real.experiments.compose import compose_training, search_path
from sim2real.experiments.job import plan_job
from sim2real.identify.fitting import Result, recommend
from sim2real.learn.trainer import Trainer

HASTY = ("--generations", 2, "--starts", 1)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return saved(make_logs(M3, NAMES[::3], seconds=3), tmp_path_factory.mktemp("logs"))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_the_printed_command_trains_on_what_was_measured(logs, tmp_path, capsys):
    out, configs = tmp_path / "my servo.json", tmp_path / "my configs"
    options = ["--model", "m3", "--fit", "command_delay", "--starts", 1, "--folds", 0, "--resamples", 8]
    assert identify(logs, "--out", out, "--uncertainty", configs, *options) == 0
    fit = ServoFit.load(out)
    assert fit.kt == pytest.approx(M3["kt"], rel=0.05)
    in_bam = load_model(str(out)).get_parameter_values()
    assert in_bam == {key: getattr(fit, key) for key in in_bam}

    *command, params, randomization, option, folder = shlex.split(capsys.readouterr().out.split("Train on it: ")[1])
    assert [*command, option] == ["sim2real", "train", "--config-dir"]
    overrides = [params, randomization, "experiment=smoke", "physics.threads=1", *search_path(Path(folder))]
    job = plan_job(compose_training(overrides), overrides)
    trainer = Trainer(job.config, job.robot)
    metrics, sim = trainer.iterate(), trainer.env.sim
    assert job.config.actuator.params == fit and metrics["health/faults"] == 0 and metrics["reward/upright"] > 0

    samples = yaml.safe_load((configs / "randomization/measured_my_servo.yaml").read_text())["scale_samples"]
    drawn = np.stack([sim.parameters[name].numpy()[:, 0] for name in samples], axis=1)
    distances = np.abs(drawn[:, None] - np.array(list(samples.values())).T).max(axis=2)
    assert len(samples) == 5 and distances.min(axis=1).max() < 1e-6 and len(set(distances.argmin(axis=1))) > 4
    assert sim.conditions.push_speed > 0


def test_a_servo_on_another_voltage_trains_on_that(tmp_path):
    planted = ServoFit.load("mx64/m1").plain()
    folder = saved(make_logs(planted, NAMES[::3], ((8, 1.0), (16, 2.0)), seconds=1, vin=15), tmp_path / "logs")
    options = ["--model", "m1", "--fix", "kt=1.6", "--uncertainty", tmp_path, "--resamples", 8, *HASTY]
    assert identify(folder, "--out", tmp_path / "mx.json", *options) == 0
    chosen = (f"actuator.params={tmp_path / 'mx.json'}", "randomization=measured_mx", *search_path(tmp_path))
    conditions = simulation("aba", 1, chosen).conditions
    assert conditions.vin_range == (13.5, 16.5) and "kt_scale" not in conditions.scale_samples


def test_all_models_are_compared_in_a_page_that_keeps_text_as_text(tmp_path, capsys):
    nasty = "<img src=x onerror=alert(1)> $x^$"
    folder = saved([make_log(M1, seconds=1), make_log(M1, kp=400, seconds=1) | {"trajectory": nasty}], tmp_path / "l")
    (folder / "0.json").rename(folder / f"{nasty}.json")
    out = folder / "fit.json"
    for _ in range(2):  # The second run meets the first one's files.
        assert identify(folder, "--out", out, "--model", "all", "--fix", "alpha=2", "--json", *HASTY) == 0
        found = json.loads(capsys.readouterr().out)
    assert list(found["models"]) == ["m1", "m2", "m3", "m4", "m5", "m6"] and len(found["logs"]) == 2
    assert json.loads(out.read_text()) == found["models"][found["model"]]["fit"]
    assert [model["fit"].get("alpha") for model in found["models"].values()] == [None, 2, None, 2, 2, 2]
    page = Page(folder / "fit.html")
    assert page.tags.count("svg") == 4 and not {"img", "script"} & set(page.tags)
    assert page.text.count(nasty) == 2 and f"{1000 * found['models']['m5']['left_out_error']:.1f}" in page.text


@pytest.mark.parametrize(
    ("options", "models"),
    [("", "m1 m2 m3 m4 m5 m6"), ("--fix load_friction_base=0.14", "m3 m4"), ("--folds 0", "m6")],
)
def test_the_default_model_is_chosen_on_left_out_logs(options, models, tmp_path, capsys):
    folder = saved(make_logs(M3, NAMES[:1], seconds=1), tmp_path)
    assert identify(folder, "--out", tmp_path / "fit.json", "--json", *HASTY, *options.split()) == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found["models"]) == models.split()
    left_out = [model["left_out_errors"] for model in found["models"].values()]
    results = [Result(name, None, np.array(errors)) for name, errors in zip(found["models"], left_out, strict=True)]
    assert ServoFit.load(tmp_path / "fit.json").model == (recommend(results).fit if len(results) > 1 else "m6")


def test_evaluate_only_replays(logs, tmp_path, capsys):
    (tmp_path / "true.json").write_text(json.dumps(M3))
    assert identify(logs, "--evaluate", tmp_path / "true.json", "--json") == 0
    noise_floor = 0.003 * np.sqrt(2 / np.pi)
    assert json.loads(capsys.readouterr().out)["models"]["m3"]["error"] == pytest.approx(noise_floor, rel=0.05)
    assert identify(logs, "--evaluate", "xl330/m1", "--json") == 0
    assert json.loads(capsys.readouterr().out)["models"]["m1"]["error"] > 10 * noise_floor
    assert [file.name for file in tmp_path.iterdir()] == ["true.json"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--servo mx64", "0.json is a log of the xl330, not the mx64"),
        ("--error-gain 0.1", "The gain of the xl330 is known"),
        ("--fix kT=0.3", "Unknown parameter for --fix 'kT'"),
        ("--fix kt", "Write NAME=NUMBER"),
        ("--fix kt=-1", "kt: must be greater than 0"),
        ("--fix kt=nan", "kt: must be a finite number"),
        ("--fix alpha=2 --model m1", "m1 has no 'alpha' to fix"),
        ("--fit delay", "command_delay"),
        ("--fit max_current --fix max_current=1", "in both"),
        ("--model all --folds 0", "compared on logs that are left out"),
        ("--resamples 10", "without --uncertainty"),
        ("--starts 0", "--starts must be from 1"),
        ("--out {logs}/0.json", "exists and is not a servo fit"),
        ("--out {logs}", "must end in .json"),
    ],
)
def test_bad_options_get_one_message_and_write_nothing(arguments, message, logs, tmp_path, capsys):
    assert identify(logs, "--out", tmp_path / "fit.json", *arguments.format(logs=logs).split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("header", "arguments", "message"),
    [
        ({"mass": 90}, "", "Give 'mass' and 'arm_mass' in kg"),
        ({"mass": 0, "arm_mass": 0}, "", "needs a log with a mass"),
        ({"motor": "xl33O"}, "", "Closest: 'xl330'. For a new servo, give its --error-gain"),
        ({"vin": 74}, "", "supply of 74 V, and the xl330 runs on about 7.4"),
        ({"motor": ""}, "", "Say which to fit with --servo"),
        ({"motor": "xl330i"}, "--servo xl330", "current mode"),
        ({"motor": "erob80_50", "damping": 3}, "", "firmware damping of 3"),
        ({"motor": "erob80_50"}, "--fit max_velocity", "would do nothing"),
        ({}, "--uncertainty {folder}", "at least 4 logs"),
    ],
)
def test_logs_that_do_not_suit_the_fit_are_refused(header, arguments, message, tmp_path, capsys):
    folder = saved([make_log(M1, seconds=1) | header], tmp_path)
    assert identify(folder, "--out", tmp_path / "fit.json", *arguments.format(folder=folder).split()) == 2
    assert message in capsys.readouterr().err


def test_evaluate_refuses_the_options_of_a_fit(logs, capsys):
    assert identify(logs, "--evaluate", "xl330/m6", "--fix", "kt=1") == 2
    assert "--fix would do nothing with --evaluate" in capsys.readouterr().err
