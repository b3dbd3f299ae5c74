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
from sim2real.evaluate.checks import describe, describe_networks
from sim2real.evaluate.scorecard import SCORECARD_SEED, SELECTION_SEED, as_trained, standard_conditions
from sim2real.evaluate.stress import STRESS_SEED, stress
from sim2real.evaluate.trained import check_model, in_run, model_note
from sim2real.evaluate.verdict import with_verdict
from sim2real.experiments.compose import parse_overrides
from sim2real.experiments.profile import typed
from sim2real.experiments.resuming import resumed
from sim2real.experiments.run import Run
from sim2real.files import user_path, write_atomically, write_json
from sim2real.learn.config import TrainConfig
from sim2real.learn.export import export_policy
from sim2real.learn.session import Callback, Interrupted, Session
from sim2real.learn.trainer import Trainer
from sim2real.learn.warm_start import load_source
from sim2real.messages import say
from sim2real.physics import PhysicsConfig
from sim2real.registry import PROBES, SCORECARDS
from sim2real.robot import Robot
from sim2real.robot.copy import ModelFiles
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy

RUNS = Path("runs")


@dataclass(frozen=True)
class Job:
    config: TrainConfig
    robot: Robot
    model: ModelFiles
    run: RunFolder
    resuming: bool
    in_sweep: bool = False  # A sweep's runs are also put under stress, which ranks them.
    train_on: bool = False  # The user set `max_steps` or `selection` on a resume, so an early stop no longer holds.


def unused_folder(name: str) -> Path:
    stem = f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
    return next(path for k in count(1) if not (path := RUNS / (stem if k == 1 else f"{stem}-{k}")).exists())


def plan_job(values: Mapping[str, Any], overrides: Sequence[str]) -> Job:
    """Check a composed config. Nothing is compiled or written."""
    run_dir, resume = values["run_dir"], values["resume"]
    if resume is True and run_dir is None:
        raise InputError("resume=true needs to know the run. Add run_dir=RUN, or write resume=RUN.")
    if not isinstance(resume, bool | None):
        if run_dir is not None and Path(str(run_dir)).resolve() != Path(str(resume)).resolve():
            raise InputError("A run resumes in its own folder, and run_dir names another. Leave run_dir out.")
        run_dir = resume

    if resume:
        config = resumed(run := RunFolder(user_path(str(run_dir))), overrides)
    else:
        config = typed(values)
        run = RunFolder(unused_folder(config.task.name) if run_dir is None else user_path(str(run_dir)))
        run.check_unused()
        check_model(config.robot)
    if config.task.name not in SCORECARDS:
        raise InputError(
            f"The {config.task.name} task has no scorecard, so no checkpoint could be chosen. Give its class a static "
            "method scorecard(bench, policy, brief)."
        )
    model = ModelFiles(config.robot.file())
    config = config.model_copy(update={"robot": config.robot.model_copy(update={"digest": model.digest})})
    robot = config.checked_robot(vetted=not resume)
    judged_under(config)
    if config.init_from and not run.checkpoint("last").exists():
        load_source(config.init_from, robot, config.task)
    keys = [override.key_or_group for override in parse_overrides(overrides)]
    train_on = bool(resume) and any(key.startswith(("max_steps", "selection")) for key in keys)
    return Job(config, robot, model, run, bool(resume), train_on=train_on)


def run_job(job: Job, make_trainer: type[Trainer] = Trainer, callbacks: Sequence[Callback] = ()) -> Run:
    """Train to the end, and judge the exported policy."""
    config, run = job.config, job.run
    engine, reason = config.physics.choose(job.robot.model, config.device)
    on_cpu = config.physics  # Checkpoints are judged there, where `auto` may take another engine, with other room.
    if config.device != "cpu" and on_cpu.engine == "auto":
        on_cpu = on_cpu.model_copy(update={"max_contacts": None})
    selection = Bench(judged_under(config).model_copy(update={"physics": on_cpu, "seed": SELECTION_SEED}))
    trainer = make_trainer(config, job.robot)

    def judge(onnx: bytes) -> dict[str, Any]:
        return evaluate(Policy(onnx, str(run.policy)), selection, brief=True)

    if SCORECARDS.plugin_of(config.task.name) and not job.resuming:  # Its mistakes show before anything is written.
        judge(export_policy(trainer.networks()))
    say(f"Training {config.task.name} in {run.path}: {config.num_envs} environments on {config.device}.")
    say(f"Robot: {describe(job.robot, config.actuator)}.\nEngine: {engine} ({reason}).")
    say(f"Networks: {describe_networks(job.robot, config.algorithm.symmetric)}.")
    unfused = trainer.ppo.tick.unfused
    say(f"Tick: in torch, which is slower, since {unfused}." if unfused else "Tick: fused.")
    if warning := model_note(config.robot, config.robot):
        say(f"Warning: {warning}")

    beside = trainer.threads > 1 and not SCORECARDS.plugin_of(config.task.name)
    with run.writing():
        if not job.resuming:
            run.check_unused()
        run.write_config(config.model_copy(update={"robot": config.robot.model_copy(update={"kept_at": None})}).plain())
        if not (run.model / job.model.name).is_file():
            job.model.write(run.model)
        selection.config = selection.config.model_copy(update={"robot": in_run(selection.config.robot, run)})
        try:
            Session(trainer, run, judge, callbacks, job.train_on, beside, selection).train(lambda: _conclude(job))
        except Interrupted:
            how = f"sim2real train {shlex.quote(f'resume={run.path}')}"
            say(f"Stopped and saved. Continue with{' the same command.' if job.in_sweep else f': {how}'}")
            raise
    return Run(run.path)


def judged_under(config: TrainConfig) -> EvalConfig:
    """The scorecard's conditions for the policies of this run."""
    battery = config.robot.battery.trained_at(config.randomization.vin_range)
    return EvalConfig.parse(standard_conditions(config.robot.model_copy(update={"battery": battery}), config.plain()))


def _conclude(job: Job) -> dict[str, float | str]:
    """Write what a finished run holds beside its policy, and return the main figures."""
    from sim2real.report.single import write_run_report

    config, run = job.config, job.run
    say("Judging the best checkpoint in MuJoCo...")
    policy = Policy.load(run.policy)
    standard = as_trained(policy)

    def on(engine: str, seed: int) -> EvalConfig:
        physics = PhysicsConfig.parse({"engine": engine, "threads": config.physics.threads})
        return standard.model_copy(update={"physics": physics, "seed": seed})

    card = evaluate(policy, Bench(on("mujoco", SCORECARD_SEED)))
    policy = Policy(with_verdict(policy.content, card), policy.name)
    write_atomically(run.policy, policy.content)
    write_json(run.scorecard, card)
    write_manifest(run.path, policy, card, on("mujoco", SCORECARD_SEED))
    figures = {key: card[key] for key in ("passed", "verdict", "cost")} | card["summary"]
    summary = {f"scorecard/{name}": value for name, value in figures.items() if value is not None}
    if job.in_sweep and config.task.name in PROBES:
        result = stress(policy, on("auto", STRESS_SEED), maps=())
        write_json(run.stress, result.plain())
        say(f"Robustness score: {result.score:.3f}")
        summary["robustness"] = result.score
    write_run_report(run)
    return summary
