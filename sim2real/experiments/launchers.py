"""Fitting Hydra's launchers and sweepers to the cores that there are."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from unittest import mock

from hydra.errors import MissingConfigException
from omegaconf import DictConfig, OmegaConf

from sim2real.compute.batch import available_cores
from sim2real.errors import InputError

EXTRAS = {  # A choice of Hydra's, and the extra that installs it.
    "hydra/launcher/joblib": "joblib",
    "hydra/launcher/ray": "ray",
    "hydra/launcher/submitit_local": "slurm",
    "hydra/launcher/submitit_slurm": "slurm",
    "hydra/sweeper/optuna": "optuna",
}
PRIVATE_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # The second means loopback.


@dataclass
class Plan:
    threads: int | None  # of each job; None for all the cores that it finds
    parallel: bool
    overrides: list[str] = field(default_factory=list)
    running: Callable[[], AbstractContextManager[None]] = nullcontext


@contextmanager
def naming_extras() -> Iterator[None]:
    """Say what to install when a config chooses a plug-in that is not there."""
    try:
        yield
    except MissingConfigException as error:
        if extra := EXTRAS.get(str(error.missing_cfg_file)):
            choice = "=".join(str(error.missing_cfg_file).rsplit("/", 1))
            raise InputError(f"{choice} is not installed. In the clone, run: pip install '.[{extra}]'") from None
        raise


def is_search(master: DictConfig) -> bool:
    return str(master.hydra.sweeper._target_).endswith("OptunaSweeper")


def arrange(master: DictConfig, threads: int | None, jobs: int | None) -> Plan:
    """For `jobs` jobs (None in a search) that each ask for `threads`."""
    launcher, search = master.hydra.launcher, is_search(master)
    jobs = jobs or int(master.hydra.sweeper.n_jobs)
    kind = str(launcher._target_).rpartition(".")[2]
    if kind == "JoblibLauncher":
        at_once, threads = share_cores(launcher.n_jobs if launcher.n_jobs > 0 else None, threads, jobs)
        plan = Plan(threads, True, [f"hydra.launcher.n_jobs={at_once}", "hydra.launcher.batch_size=1"])
    elif kind == "LocalLauncher":  # It starts all the jobs that it is given at once.
        at_once, threads = share_cores(None, threads or launcher.cpus_per_task, jobs)
        plan = Plan(threads, True, [f"hydra.sweeper.{'n_jobs' if search else 'max_batch_size'}={at_once}"])
    elif kind == "SlurmLauncher":
        cores = launcher.cpus_per_task or threads or 1
        plan = Plan(_within(threads, cores, "hydra.launcher.cpus_per_task"), True)
        plan.overrides.append(f"hydra.launcher.cpus_per_task={cores}")
    elif kind == "RayLauncher":
        plan = _on_ray(launcher.ray, threads, jobs)
    else:
        plan = Plan(threads, kind != "BasicLauncher")
    if search:
        plan.overrides += ["hydra.sweeper.direction=maximize", "hydra.sweeper.max_failure_rate=1.0"]
        # A seeded sampler proposes the same trials again, and the finished ones answer at once.
        if master.hydra.sweeper.sampler.get("seed", 0) is None:
            plan.overrides.append("hydra.sweeper.sampler.seed=0")
    return plan


def share_cores(at_once: int | None, threads: int | None, jobs: int) -> tuple[int, int]:
    """How many jobs run at once on this machine, and the threads of each. What is None fills the cores."""
    cores = available_cores()
    if (at_once or 1) * (threads or 1) > cores:
        raise InputError(
            f"{at_once or 1} jobs at once with {threads or 1} threads each are too many for {cores} cores. "
            "Lower hydra.launcher.n_jobs or physics.threads."
        )
    at_once = min(at_once or cores // (threads or 1), jobs)
    return at_once, threads or cores // at_once


def _within(threads: int | None, cores: int, key: str) -> int:
    if threads and threads > cores:
        raise InputError(f"physics.threads={threads} is more than {key}={cores}. Set just one of them.")
    return threads or cores


def _on_ray(ray: DictConfig, threads: int | None, jobs: int) -> Plan:
    key = "hydra.launcher.ray.remote.num_cpus"
    cores = ray.remote.get("num_cpus") or threads
    if ray.init.get("address") in (None, "local") and "RAY_ADDRESS" not in os.environ:
        at_once, cores = share_cores(None, cores, jobs)
        given: Any = OmegaConf.to_object(ray.init)
        options = {"num_cpus": at_once * cores} | given
        running: Callable[[], AbstractContextManager[None]] = partial(_private_ray, options)
    else:
        cores, running = cores or 1, nullcontext
    return Plan(_within(threads, int(cores), key), True, [f"++{key}={cores}"], running)


@contextmanager
def _private_ray(options: dict[str, Any]) -> Iterator[None]:
    """A Ray of the sweep's own, which listens on loopback and talks to no other host."""
    with mock.patch.dict(os.environ, PRIVATE_RAY):
        import ray
        from ray._private.node import Node

        # With the dashboard and the statistics off, Ray's API server still asks the cloud metadata addresses where it
        # runs. Jobs do not need that server, and no setting leaves it out.
        with mock.patch.object(Node, "start_api_server"):
            ray.init(**options | {"address": "local", "include_dashboard": False})
        try:
            yield
        finally:
            ray.shutdown()
