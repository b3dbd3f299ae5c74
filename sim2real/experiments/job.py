"""One training job from a composed config: check everything, train, export, judge."""

import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from sim2real.deploy.bundle.manifest import write_manifest
from sim2real.errors import InputError
from sim2real.evaluate import Bench, EvalConfig, evaluate
from sim2real.evaluate.checks import model_warning
from sim2real.evaluate.scorecard import SCORECARD_SEED, SELECTION_SEED, standard_conditions
from sim2real.evaluate.stress import STRESS_SEED, stress
from sim2real.evaluate.text import format_scorecard
from sim2real.experiments.compose import assign, lookup, parse_overrides
from sim2real.files import user_path, write_json
from sim2real.learn.config import TrainConfig
from sim2real.learn.session import Interrupted, Session
from sim2real.learn.trainer import Trainer
from sim2real.learn.warm_start import load_source
from sim2real.messages import say
from sim2real.registry import PROBES
from sim2real.robot import Robot
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy

RUNS = Path("runs")
MAY_CHANGE_ON_RESUME = ("max_steps", "selection", "logger", "physics.threads", "physics.lanes", "physics.max_contacts")


@dataclass(frozen=True)
class Job:
    config: TrainConfig
    robot: Robot
    run: RunFolder
    resuming: bool
    in_sweep: bool = False  # A sweep's runs are also put under stress, which ranks them.
    train_on: bool = False  # The user set `max_steps` or `selection` on a resume, so an early stop no longer holds.


def unused_folder(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    return next(path for k in count(1) if not (path := RUNS / (stem if k == 1 else f"{stem}-{k}")).exists())


def plan_job(values: Mapping[str, Any], overrides: Sequence[str]) -> Job:
    """Check a composed config. Nothing is compiled or written."""
    values = dict(values)
    run_dir, resume = values.pop("run_dir"), values.pop("resume")
    if resume is True and run_dir is None:
        raise InputError("resume=true needs to know the run. Add run_dir=RUN, or write resume=RUN.")
    if not isinstance(resume, bool | None):
        if run_dir is not None and Path(str(run_dir)).resolve() != Path(str(resume)).resolve():
            raise InputError("A run resumes in its own folder, and run_dir names another. Leave run_dir out.")
        run_dir = resume

    config = TrainConfig.parse(values)
    config = config.model_copy(update={"robot": config.robot.anchored()})
    run = RunFolder(unused_folder(config.task.name) if run_dir is None else user_path(str(run_dir)))
    if resume:
        config = _resumed(run, config, overrides)
    else:
        run.check_unused()
    robot = config.checked_robot()
    if config.init_from and not run.checkpoint("last").exists():
        load_source(config.init_from, robot)
    keys = [override.key_or_group for override in parse_overrides(overrides)]
    train_on = bool(resume) and any(key.startswith(("max_steps", "selection")) for key in keys)
    return Job(config, robot, run, bool(resume), train_on=train_on)


def _resumed(run: RunFolder, asked: TrainConfig, overrides: Sequence[str]) -> TrainConfig:
    """The run's own config, with those overrides that leave its training as it was."""
    stored, wanted = TrainConfig.parse(run.read_config(), str(run.config)).plain(), asked.plain()
    keys = [override.key_or_group for override in parse_overrides(overrides)]
    for key in keys:
        if key.startswith(MAY_CHANGE_ON_RESUME):
            assign(stored, key, lookup(wanted, key))
    for key in keys:
        if lookup(stored, key) != lookup(wanted, key) or (key == "experiment" and stored != wanted):
            raise InputError(
                f"'{key}' differs from the run in {run.path} and cannot change. Leave it out, or start a new run."
            )
    return TrainConfig.parse(stored)


def run_job(job: Job, make_trainer: type[Trainer] = Trainer) -> None:
    """Train to the end, and judge the exported policy."""
    config, run = job.config, job.run
    engine, reason = config.physics.choose(job.robot.model, config.device)
    say(f"Training {config.task.name} in {run.path}: {config.num_envs} environments on {config.device}.")
    say(f"Engine: {engine} ({reason}). Kernels compile on first use.")
    if warning := model_warning(job.robot):
        say(warning)
    selection = Bench(_conditions(config, "auto", SELECTION_SEED))
    trainer = make_trainer(config, job.robot)

    with run.writing():
        if not job.resuming:
            run.check_unused()
        run.write_config(config.plain())
        session = Session(
            trainer,
            run,
            lambda onnx: evaluate(Policy(onnx, "The policy"), selection, brief=True),
            train_on=job.train_on,
        )
        try:
            session.train(lambda: _conclude(job))
        except Interrupted:
            how = f"sim2real train {shlex.quote(f'resume={run.path}')}"
            say(f"Stopped and saved. Continue with{' the same command.' if job.in_sweep else f': {how}'}")
            raise
    print(f"Report: {run.report}\nPolicy: {run.policy}")


def _conditions(config: TrainConfig, engine: str, seed: int) -> EvalConfig:
    standard = standard_conditions(config.plain())
    physics = standard["physics"] | {"engine": engine, "threads": config.physics.threads}
    return EvalConfig.parse(standard | {"physics": physics, "seed": seed})


def _conclude(job: Job) -> dict[str, float | str]:
    """Write what a finished run holds beside its policy, and return the main figures."""
    from sim2real.report.single import write_run_report

    config, run = job.config, job.run
    say("Judging the best checkpoint in MuJoCo...")
    policy = Policy.load(run.policy)
    card = evaluate(policy, Bench(_conditions(config, "mujoco", SCORECARD_SEED)))
    write_json(run.scorecard, card)
    write_manifest(run.path, policy, card)
    print(format_scorecard(card), flush=True)
    figures = {key: card[key] for key in ("passed", "verdict", "cost")} | card["summary"]
    summary = {f"scorecard/{name}": value for name, value in figures.items() if value is not None}
    if job.in_sweep and config.task.name in PROBES:
        result = stress(policy, _conditions(config, "auto", STRESS_SEED), maps=())
        write_json(run.stress, result.plain())
        print(f"Robustness score: {result.score:.3f}", flush=True)
        summary["robustness"] = result.score
    write_run_report(run)
    return summary
