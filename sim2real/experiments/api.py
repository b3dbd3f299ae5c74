"""What `import sim2real` offers, and the command line calls: composing a config, building its environment, training."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim2real.errors import InputError
from sim2real.experiments.compose import compose_training, search_path
from sim2real.registry import load_plugin

if TYPE_CHECKING:  # Not before they are needed: a mistake in an override is told before torch has loaded.
    from sim2real.env import Environment
    from sim2real.env.gym import GymEnvironment
    from sim2real.experiments.run import Run
    from sim2real.learn.config import TrainConfig
    from sim2real.learn.session import Progress

Folder = str | Path | None


def _prepared(overrides: Sequence[str], config_dir: Folder, plugins: Sequence[str | Path]) -> list[str]:
    if not isinstance(overrides, list | tuple) or not all(isinstance(text, str) for text in overrides):
        raise InputError('Give the overrides as a list of strings, such as ["task=velstand", "seed=1"].')
    for plugin in [plugins] if isinstance(plugins, str | Path) else plugins:
        load_plugin(plugin)
    return [*overrides, *search_path(config_dir)]


def compose(
    overrides: Sequence[str] = (), *, config_dir: Folder = None, plugins: Sequence[str | Path] = ()
) -> "TrainConfig":
    """The checked config that `train` would use. Its figures are in SI units, scaled to its robot.

    Args:
        overrides: As on the command line, such as `["task=velstand", "seed=1"]`.
        config_dir: A folder of your own configs, by group.
        plugins: Python files that register your own tasks and terms. What your program has registered counts too.

    Raises:
        InputError: With the cause and the remedy.
    """
    values = compose_training(_prepared(overrides, config_dir, plugins))
    if values["resume"]:
        raise InputError("Only training resumes a run. Give the run's overrides instead; Run(FOLDER) has its config.")

    from sim2real.experiments.profile import typed

    return typed(values)


def _config(config: "Sequence[str] | TrainConfig", **options: Any) -> "TrainConfig":
    from sim2real.learn.config import TrainConfig

    is_composed = isinstance(config, TrainConfig)
    for name in options.keys() - (() if is_composed else ("config_dir", "plugins")):
        raise InputError(f"There is no argument '{name}' here. Give settings as overrides, such as [\"num_envs=64\"].")
    return config if isinstance(config, TrainConfig) else compose(config, **options)


def make_env(config: "Sequence[str] | TrainConfig" = (), **options: Any) -> "Environment":
    """The environment that training steps, as an rsl_rl `VecEnv`. Its curriculum is at its start.

    Args:
        config: A config from `compose`; or overrides, with that function's other arguments as `options`.
    """
    from sim2real.env import Environment

    chosen = _config(config, **options)
    return Environment(chosen.simulation(chosen.checked_robot()), chosen.task, chosen.seed)


def make_gym_env(config: "Sequence[str] | TrainConfig" = (), **options: Any) -> "GymEnvironment":
    """The same environment behind Gymnasium's vector API, on NumPy arrays. The arguments are `make_env`'s."""
    from sim2real.env.gym import GymEnvironment

    chosen = _config(config, **options)
    return GymEnvironment(chosen.simulation(chosen.checked_robot()), chosen.task, chosen.seed)


def train(
    overrides: Sequence[str] = (),
    callbacks: "Sequence[Callable[[Progress], Any]]" = (),
    *,
    config_dir: Folder = None,
    plugins: Sequence[str | Path] = (),
) -> "Run":
    """Train a policy in a run folder, export it and judge it, as `sim2real train` does.

    Under `torchrun`, only the first process returns; the others exit when it is done.

    Args:
        overrides, config_dir, plugins: As for `compose`. `resume=RUN` goes on with a run.
        callbacks: Each is called with a `Progress` after every iteration. One that returns True ends the training
            there, and the run is then judged as usual.

    Returns:
        The finished run, with its `policy` and its `scorecard`, whether or not that passed.

    Raises:
        InputError: With the cause and the remedy, before anything is written.
        KeyboardInterrupt: After Ctrl-C or SIGTERM, once the run is saved.
    """
    overrides = _prepared(overrides, config_dir, plugins)
    if not isinstance(callbacks, list | tuple) or not all(map(callable, callbacks)):
        raise InputError("Give the callbacks as a list of functions, each of which takes a Progress.")
    if not under_torchrun():
        return _train(overrides, callbacks, leading=False)

    from sim2real.learn.distributed import follow, joined

    with joined() as rank:
        if rank == 0:
            return _train(overrides, callbacks, leading=True)
        follow()
    raise SystemExit(0)


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Imports make a million objects that all stay. Searching them again and again takes over a second."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _train(overrides: Sequence[str], callbacks: Sequence[Callable[..., Any]], leading: bool) -> "Run":
    with _no_garbage_collection():
        from sim2real.experiments.sweep import refuse_without_multirun

        values = compose_training(overrides)
        refuse_without_multirun(overrides)

        from sim2real.experiments.job import plan_job, run_job
        from sim2real.learn.distributed import Leader
        from sim2real.learn.trainer import Trainer

    return run_job(plan_job(values, overrides), Leader if leading else Trainer, callbacks)
