"""`sim2real train -m`: Hydra's sweeper and launcher, with each job in a folder of its own under the sweep's.

A job's folder is named by a digest of its config and its model. Starting a sweep again finds each run there.
"""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.types import RunMode
from omegaconf import DictConfig

from sim2real.errors import InputError
from sim2real.evaluate.trained import changed
from sim2real.experiments.compose import compose_training, explained, lines, parse_overrides, resolved, started
from sim2real.experiments.launchers import arrange, is_search, naming_extras
from sim2real.experiments.sweep_job import SweepJob, as_text, folder_name, quoted
from sim2real.experiments.sweep_runs import INCIDENTAL, Begun, begun_runs, digest, find, identity
from sim2real.files import check_version, read_json, user_path, write_json
from sim2real.messages import say
from sim2real.registry import PROBES
from sim2real.report.groups import MOST_NAMED, basis, telling_apart
from sim2real.runs.folder import RunFolder
from sim2real.runs.jobs import JOB_FILE, JobRecord

if TYPE_CHECKING:
    from sim2real.learn.config import TrainConfig

SWEEP_FILE = "sweep.json"
SWEEP_VERSION = 1
NOT_FOR_SWEEPS = {
    "resume": "A sweep continues when the same command is run again. Leave resume out.",
    "hydra.sweep.dir": "Choose the sweep's folder with run_dir=DIR.",
    "hydra.sweep.subdir": "A sweep names its runs by their configs. Leave hydra.sweep.subdir out.",
}


class _Checked(NamedTuple):
    overrides: dict[str, str]
    values: dict[str, Any]  # as composed
    config: "TrainConfig"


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

    arguments = [*lines(parsed), *plan.overrides, f"hydra.sweep.dir={quoted(task.sweep)}", "hydra.sweep.subdir=."]
    with _holding(folder):
        say(f"Sweeping in {folder}. If it stops, the same command continues it.")
        for summary in dict.fromkeys(job.config.actuator.summary() for job in jobs):
            say(f"Servos: {summary}.")
        stopped, before = None, _records_written(folder)
        earlier = _say_what_changed(folder, jobs)
        try:
            for run in earlier:
                if run.record.state == "unfinished":
                    say(f"{run.run.path.name} was interrupted. It goes on with its own copy of the earlier model.")
                    task.finish(run.run, run.record.overrides, jobs[0].values)
            with plan.running(), started(lines(parsed)) as hydra:
                hydra.multirun("train", task, arguments, with_log_configuration=False)
        except Exception as error:  # The launcher's own, such as a lost worker. What is finished is still reported.
            stopped = " ".join(str(error).split()) or type(error).__name__
        (folder / "multirun.yaml").unlink(missing_ok=True)  # Hydra's has `_target_`s; stored files hold only data.
        written = _records_written(folder)
        records = {run: JobRecord.read(run) for run, time in written.items() if time != before.get(run)}
        failed = {run: record.error for run, record in records.items() if record and record.state == "failed"}
        if written:
            print(write_comparison(folder))
    for path, reason in failed.items():
        say(f"error: the job {shlex.quote(path.name)} failed: {reason}")
    if stopped:
        say(f"error: the sweep stopped: {stopped.rstrip('.')}. Run the same command again to continue it.")
    return 1 if failed or stopped else 0


def _records_written(folder: Path) -> dict[Path, int]:
    """When each run's record was last written, which tells the jobs that this command has worked on."""
    return {file.parent: file.stat().st_mtime_ns for file in sorted(folder.glob(f"*/{JOB_FILE}"))}


def _say_what_changed(folder: Path, jobs: Sequence[_Checked]) -> list[Begun]:
    """Name what has changed since the folder's runs began. Return those whose model has been edited."""
    edited, notes = [], dict[str, None]()
    for run in begun_runs(folder):
        namesakes = [job.config.robot for job in jobs if run.has_name_of(job.config)]
        asking = next((job for job in jobs if run.was_asked_by(job.overrides)), None)
        if namesakes and not any(run.has_model_of(job.config) for job in jobs):
            edited.append(run)
            what = f"{namesakes[0].portable_path()} has changed{changed(run.config.robot, namesakes[0].file())}"
            notes[f"{what}. The jobs train on it as it is now, and earlier runs are ranked apart."] = None
        elif asking and (keys := run.differences(asking.config)):
            what = ", ".join(keys[:MOST_NAMED]) + (" and more" if len(keys) > MOST_NAMED else "")
            if find(folder, asking.config, asking.overrides) == run.run.path:
                notes[f"Runs that have begun keep their own {what}. For today's, choose another run_dir."] = None
            else:
                notes[f"Since earlier runs, {what} changed. Those runs do not count for these jobs."] = None
    for note in notes:
        say(note)
    return edited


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
    params = resolved(master.hydra.sweeper.params) or {}
    listed = parse_overrides([f"{key}={values}" for key, values in params.items()])
    by_key = {override.get_key_element(): override for override in (*listed, *parsed) if not _is_hydras(override)}
    return list(by_key.values())


def _choices(override: Override) -> list[str]:
    """As overrides of one value each. Those of an interval are its ends."""
    if not override.is_sweep_override():
        return [str(override.input_line)]
    sweep = override.value()
    values = (sweep.start, sweep.end) if isinstance(sweep, IntervalSweep) else override.sweep_string_iterator()
    return [f"{override.get_key_element()}={value}" for value in values]


def _first_job(settings: Sequence[Override]) -> list[str]:
    return [choice for override in settings for choice in _choices(override)[:1]]


def _samples(settings: Sequence[Override]) -> list[tuple[str, ...]]:
    """For a search: each end and each choice beside the first values of the other keys, and all last values at once."""
    each = [_choices(override) for override in settings]
    if not all(each):
        return []
    for override, choices in zip(settings, each, strict=True):
        if override.is_range_sweep():  # It may be long, and its ends bound it.
            del choices[1:-1]
    first = _first_job(settings)
    alone = [(*first[:k], choice, *first[k + 1 :]) for k, choices in enumerate(each) for choice in choices]
    return list(dict.fromkeys([*alone, tuple(choices[-1] for choices in each)]))


def _checked_jobs(master: DictConfig, settings: list[Override], context: list[str]) -> list[_Checked]:
    """The composed configs of all jobs, or of samples of a search's. A mistake shows before anything trains."""
    from sim2real.experiments.job import plan_job

    search = is_search(master)
    for override in settings:
        if override.is_interval_sweep() and not search:
            raise InputError(f"'{override.input_line}' has no list of values. List some, or add hydra/sweeper=optuna.")
    grid = _samples(settings) if search else list(product(*map(_choices, settings)))
    if not grid:
        raise InputError("The sweep has no jobs, because a range is empty. Check the order of its ends.")
    swept = {override.get_key_element() for override in settings if override.is_sweep_override()}
    jobs: dict[str, _Checked] = {}
    for overrides in grid:
        label = " ".join(text for text in overrides if text.partition("=")[0] in swept)
        try:
            values = compose_training([*overrides, *context])
            job = _Checked(as_text(overrides), values, plan_job(values | {"run_dir": None}, []).config)
        except InputError as error:
            raise InputError(f"In the job {label}: {error}" if label else str(error)) from None
        if jobs.setdefault(identity(job.config), job) is not job and not search:
            raise InputError(f"The job {label} would train the same policy as an earlier one. List each value once.")
        if search and (name := job.config.task.name) not in PROBES:
            raise InputError(f"A search needs the robustness score. Give the class of the task {name} a `probe`.")
    _check_judged_alike([job.config for job in jobs.values()], search)
    return list(jobs.values())


def _check_judged_alike(configs: Sequence["TrainConfig"], search: bool) -> None:
    """A sweep is then ranked in groups. A search would only find the easiest trials."""
    from sim2real.experiments.job import judged_under

    keys = telling_apart([basis(config.task.judged(), judged_under(config)) for config in configs])
    if keys:
        problem = f"jobs are not judged alike, since they differ in {', '.join(keys)}"
        servos = any(key.startswith("servos.") for key in keys)
        remedy = " For one set of servos, add +actuator@real_actuator=bam_backlash." if servos else ""
        if search:
            raise InputError(
                f"The search's {problem}, so their scores do not compare.{remedy or ' Give each one value.'}"
            )
        say(f"Warning: the {problem}. They are ranked in separate groups.{remedy}")


def _default_folder(parsed: Sequence[Override], settings: Sequence[Override]) -> Path:
    """The same for the same jobs, however they are launched and logged."""
    chosen = {o.key_or_group: str(o.input_line).partition("=")[2] for o in settings}
    chosen = {key: text for key, text in chosen.items() if not key.startswith(INCIDENTAL)}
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
