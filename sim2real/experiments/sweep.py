"""`sim2real train -m`: Hydra's sweeper and launcher, with each job in a folder of its own under the sweep's.

A job's folder is named by a digest of its config. Starting a sweep again therefore finds each run where it was left.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.override_parser.types import IntervalSweep, Override, Quote, QuotedString
from hydra.types import RunMode
from omegaconf import DictConfig

from sim2real.errors import InputError
from sim2real.experiments.compose import compose_training, explained, lines, parse_overrides, started
from sim2real.experiments.launchers import arrange, is_search, naming_extras
from sim2real.experiments.sweep_job import SweepJob, check_unchanged, digest, folder_name, identity
from sim2real.files import check_version, read_json, user_path, write_json
from sim2real.messages import say
from sim2real.registry import PROBES
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JobRecord
from sim2real.settings import Settings

SWEEP_FILE = "sweep.json"
SWEEP_VERSION = 1
NOT_FOR_SWEEPS = {
    "resume": "A sweep continues when the same command is run again. Leave resume out.",
    "hydra.sweep.dir": "Choose the sweep's folder with run_dir=DIR.",
    "hydra.sweep.subdir": "A sweep names its runs by their configs. Leave hydra.sweep.subdir out.",
}


class _Checked(NamedTuple):
    values: dict[str, Any]  # as composed
    config: Settings


def sweep(overrides: Sequence[str], plugins: Sequence[Path] = ()) -> int:
    """Run what is not finished, and write the report. Return 1 if a job failed."""
    from sim2real.report.comparison import write_comparison

    parsed = parse_overrides(overrides)
    for override in parsed:
        if override.key_or_group in NOT_FOR_SWEEPS:
            raise InputError(NOT_FOR_SWEEPS[override.key_or_group])
        if override.is_sweep_override() and (override.key_or_group == "run_dir" or _is_hydras(override)):
            raise InputError(f"'{override.input_line}' cannot be swept. Give it one value.")
    master = _master_config(parsed)
    settings = _settings(master, parsed)
    context = [line for line in lines(parsed) if line.startswith("hydra.searchpath")]
    jobs = _checked_jobs(master, settings, context)
    folder = user_path(str(master.run_dir)) if master.run_dir else _default_folder(parsed, settings)
    swept = tuple(override.key_or_group for override in settings if override.is_sweep_override())
    plan = arrange(master, jobs[0].values["physics"]["threads"], None if is_search(master) else len(jobs))
    task = SweepJob(
        folder.resolve(), Path.cwd(), swept, tuple(p.resolve() for p in plugins), plan.threads, quiet=plan.parallel
    )

    for job in jobs:
        if begun := task.find(job.values):
            check_unchanged(RunFolder(begun), job.config)

    where = QuotedString(str(task.sweep).replace("${", r"\${"), Quote.single).with_quotes()
    arguments = [*lines(parsed), *plan.overrides, f"hydra.sweep.dir={where}", "hydra.sweep.subdir=."]
    with _holding(folder):
        say(f"Sweeping in {folder}. If it stops, the same command continues it.")
        stopped = None
        try:
            with plan.running(), started(lines(parsed)) as hydra:
                hydra.multirun("train", task, arguments, with_log_configuration=False)
        except Exception as error:  # The launcher's own, such as a lost worker. What is finished is still reported.
            stopped = " ".join(str(error).split()) or type(error).__name__
        (folder / "multirun.yaml").unlink(missing_ok=True)  # Hydra's has `_target_`s; stored files hold only data.
        runs = sorted(folder.glob("*/")) if is_search(master) else [task.find(job.values) for job in jobs]
        records = {run: JobRecord.read(run) for run in runs if run}
        failed = {run: record.error for run, record in records.items() if record and record.state == "failed"}
        if any(records.values()):
            print(write_comparison(folder))
    for run, reason in failed.items():
        say(f"error: the job {shlex.quote(run.name)} failed: {reason}")
    if stopped:
        say(f"error: the sweep stopped: {stopped.rstrip('.')}. Run the same command again to continue it.")
    return 1 if failed or stopped else 0


def refuse_without_multirun(overrides: Sequence[str]) -> None:
    """A single run would ignore an experiment's lists of values, and a launcher."""
    parsed = parse_overrides(overrides)
    for override in parsed:
        if override.key_or_group.startswith(("hydra/launcher", "hydra/sweeper", "hydra.launcher", "hydra.sweep")):
            raise InputError(f"'{override.input_line}' acts on a sweep only. Add -m.")
    if chosen := [override for override in parsed if override.key_or_group == "experiment"]:
        with naming_extras(), started(lines(parsed)) as hydra:
            if hydra.compose_config("train", lines(parsed), RunMode.RUN).hydra.sweeper.params:
                raise InputError(f"'{chosen[-1].input_line}' is a sweep. Add -m.")


def _is_hydras(override: Override) -> bool:
    return override.key_or_group.startswith(("hydra.", "hydra/"))


def _master_config(parsed: Sequence[Override]) -> DictConfig:
    """With Hydra's own settings, and without the swept values."""
    try:
        with explained(), naming_extras(), started(lines(parsed)) as hydra:
            config: DictConfig = hydra.compose_config("train", lines(parsed), RunMode.MULTIRUN)
            return config
    except InputError as error:
        if str(error).startswith("Cannot compose"):
            compose_training(_first_job(parsed))  # It says more about a key that is wrong.
        raise


def _settings(master: DictConfig, parsed: Sequence[Override]) -> list[Override]:
    """What the jobs are made from: an experiment's lists, and over them the command line."""
    listed = parse_overrides([f"{key}={values}" for key, values in (master.hydra.sweeper.params or {}).items()])
    by_key = {override.get_key_element(): override for override in (*listed, *parsed) if not _is_hydras(override)}
    return list(by_key.values())


def _first_job(settings: Sequence[Override]) -> list[str]:
    def first(override: Override) -> Any:
        sweep = override.value()
        return sweep.start if isinstance(sweep, IntervalSweep) else next(iter(override.sweep_string_iterator()))

    return [f"{o.get_key_element()}={first(o)}" if o.is_sweep_override() else str(o.input_line) for o in settings]


def _grid(settings: Sequence[Override]) -> list[list[str]]:
    def choices(override: Override) -> list[str]:
        if not override.is_sweep_override():
            return [str(override.input_line)]
        return [f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator()]

    return [list(job) for job in product(*map(choices, settings))]


def _checked_jobs(master: DictConfig, settings: list[Override], context: list[str]) -> list[_Checked]:
    """The composed configs of all jobs, or of one example of a search's. A mistake shows before anything trains."""
    from sim2real.experiments.job import plan_job

    for override in settings:
        if override.is_interval_sweep() and not is_search(master):
            raise InputError(f"'{override.input_line}' has no list of values. List some, or add hydra/sweeper=optuna.")
    grid = [_first_job(settings)] if is_search(master) else _grid(settings)
    if not grid:
        raise InputError("The sweep has no jobs, because a range is empty. Check the order of its ends.")
    swept = {override.get_key_element() for override in settings if override.is_sweep_override()}
    jobs: dict[str, _Checked] = {}
    servos, trained_on = set(), set()
    for overrides in grid:
        label = " ".join(text for text in overrides if text.partition("=")[0] in swept)
        try:
            values = compose_training([*overrides, *context])
            config = plan_job(values | {"run_dir": None}, []).config
        except InputError as error:
            raise InputError(f"In the job {label}: {error}" if label else str(error)) from None
        if jobs.setdefault(identity(values), _Checked(values, config)).values is not values:
            raise InputError(f"The job {label} would train the same policy as an earlier one. List each value once.")
        if is_search(master) and config.task.name not in PROBES:
            raise InputError(f"A search needs the robustness score. Register a probe for the task {config.task.name}.")
        trained_on.add(config.actuator.summary())
        servos.add(digest((config.real_actuator or config.actuator).plain()))
    say(f"Servos: {'; '.join(sorted(trained_on))}.")
    if len(servos) > 1:
        say("Warning: the jobs are judged on different servos. For one set, add +actuator@real_actuator=bam_backlash.")
    return list(jobs.values())


def _default_folder(parsed: Sequence[Override], settings: Sequence[Override]) -> Path:
    """The same for the same jobs, however they are launched and logged."""
    chosen = {o.key_or_group: str(o.input_line).partition("=")[2] for o in settings}
    chosen = {key: text for key, text in chosen.items() if not key.startswith(("logger", "physics.threads"))}
    swept = [o.key_or_group.rpartition(".")[2] for o in settings if o.is_sweep_override()]
    named = [o for o in parsed if o.key_or_group == "experiment"]
    return Path("runs", folder_name("sweep-" + (chosen["experiment"] if named else "-".join(swept)), digest(chosen)))


@contextmanager
def _holding(folder: Path) -> Iterator[None]:
    marker = folder / SWEEP_FILE
    if marker.is_file():
        check_version(read_json(marker).get("format_version"), SWEEP_VERSION, marker)
    elif folder.is_file() or any(not file.name.startswith(".") for file in folder.glob("*")):
        raise InputError(f"{folder} holds something that is not a sweep. Choose another run_dir.")
    with RunFolder(folder).writing():
        write_json(marker, {"format_version": SWEEP_VERSION})
        yield
