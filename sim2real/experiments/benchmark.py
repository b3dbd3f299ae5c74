"""`sim2real bench`: which engines and sizes to measure, each in a process of its own, and how to show them."""

import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import pydantic

from sim2real.compute.batch import available_cores
from sim2real.compute.devices import check_device
from sim2real.errors import InputError, unknown
from sim2real.evaluate import EvalConfig
from sim2real.evaluate.checks import say_servos
from sim2real.experiments.compose import compose_training, lines, parse_overrides, search_path
from sim2real.physics import PhysicsConfig, Simulation
from sim2real.physics.config import ENGINES
from sim2real.physics.throughput import measure
from sim2real.registry import load_plugin
from sim2real.settings import Count, NonNegative, Settings

BENCH_VERSION = 1
SIZES = (256, 4096, 40960)
SIMULATED = ("robot", "actuator", "randomization", "physics", "seed")


def _distinct(values: Any) -> list[Any]:
    """One value stands for a list of one."""
    listed = [value.lower() if isinstance(value, str) else value for value in _as_list(values)]
    if not listed:
        raise ValueError("the list is empty. Give one value or more")
    return [value for k, value in enumerate(listed) if value not in listed[:k]]


def _as_list(values: Any) -> list[Any]:
    return values if isinstance(values, list) else [values]


class Plan(Settings):
    engines: Annotated[tuple[str, ...], pydantic.BeforeValidator(_distinct)] = ()  # by default all
    num_envs: Annotated[tuple[Count, ...], pydantic.BeforeValidator(_distinct)] = ()
    seconds: NonNegative = 2.0  # of each measurement, which also has at least three ticks


@dataclass(frozen=True)
class Row:
    engine: str
    num_envs: int
    steps_per_second: float | None = None
    memory_bytes: int | None = None
    skipped: str | None = None  # why


class Benchmark:
    """Checks its settings at once. What cannot run is skipped with the reason, unless it was asked for by name."""

    def __init__(
        self, overrides: Sequence[str], config_dir: Path | None, plugins: Sequence[Path], one_size: bool
    ) -> None:
        parsed, keys = parse_overrides(overrides), [*Plan.model_fields, *SIMULATED, "device"]
        for override in parsed:
            if (group := override.key_or_group.split(".")[0]) not in keys:
                raise unknown("key for bench", group, keys)
            if override.is_sweep_override():
                raise InputError(f"'{override.input_line}' must set one value. Write a list as [a,b].")
        own = {o.key_or_group: o.value() for o in parsed if o.key_or_group in Plan.model_fields}
        self._plan, self._plugins = Plan.parse(own), plugins
        values = compose_training([*lines([o for o in parsed if o.key_or_group not in own]), *search_path(config_dir)])
        self._config = EvalConfig.parse({key: values[key] for key in SIMULATED})
        self._device = str(values["device"]).lower()
        check_device(self._device)
        self._model = self._config.checked_robot().model
        self._sizes = self._plan.num_envs or ((values["num_envs"],) if one_size else SIZES)

        named = self._named_engines()
        self._engines = named or tuple(ENGINES)
        smallest = {engine: self._obstacle(engine, min(self._sizes)) for engine in self._engines}
        if (any if named else all)(smallest.values()):
            raise InputError(next(filter(None, smallest.values())))
        say_servos(self._config.robot, self._config.actuator)

    def _named_engines(self) -> tuple[str, ...]:
        for engine in self._plan.engines:
            if engine not in ENGINES:
                raise unknown("engine in engines", engine, ENGINES)
        chosen = self._config.physics.engine
        if chosen != "auto" and self._plan.engines not in ((), (chosen,)):
            raise InputError(f"physics={chosen} and engines= both choose the engines. Leave one out.")
        return self._plan.engines if chosen == "auto" else (chosen,)

    def _physics(self, engine: str) -> PhysicsConfig:
        return PhysicsConfig.parse(self._config.physics.plain() | {"engine": engine})

    def _obstacle(self, engine: str, num_envs: int) -> str | None:
        try:
            self._physics(engine).check_fits(self._model, num_envs, self._device)
        except InputError as error:
            return str(error)
        return None

    def rows(self) -> Iterator[Row]:
        for engine in self._engines:
            for num_envs in self._sizes:
                obstacle = self._obstacle(engine, num_envs)
                yield Row(engine, num_envs, skipped=obstacle) if obstacle else self._measured(engine, num_envs)

    def _measured(self, engine: str, num_envs: int) -> Row:
        values = self._config.plain() | {"physics": self._physics(engine).plain()}
        quiet = (signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends the worker at once, and without a traceback.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), signal.signal, quiet) as pool:
            job = pool.submit(_measure, self._plugins, values, self._device, num_envs, self._plan.seconds)
            try:
                return Row(engine, num_envs, *job.result())
            except InputError as error:
                return Row(engine, num_envs, skipped=str(error))
            except BrokenProcessPool:
                return Row(engine, num_envs, skipped="The process was killed, perhaps for memory. Lower num_envs.")

    def _threads(self) -> int:
        return self._config.physics.threads or available_cores()

    def table(self) -> Iterator[str]:
        """Lines of text, each as soon as it is measured."""
        where = f"{self._threads()} CPU threads" if self._device == "cpu" else self._device
        yield f"{self._config.robot.portable_path()}, {self._model.nv} DOFs, on {where}. A step is one control tick."
        yield f"{'engine':<12}{'environments':>13}{'steps/s':>12}{'memory [MB]':>13}{'each [kB]':>11}"
        for row in self.rows():
            start, memory = f"{row.engine:<12}{row.num_envs:>13,}", row.memory_bytes or 0
            if row.skipped:
                yield f"{start}  skipped: {row.skipped}"
            else:
                yield f"{start}{row.steps_per_second:>12,.0f}{memory / 1e6:>13,.1f}{memory / row.num_envs / 1e3:>11.1f}"

    def summary(self, rows: Sequence[Row]) -> dict[str, Any]:
        """As plain data. The figures by engine are for the first size; `rows` has them all."""
        first = [row for row in rows if row.num_envs == self._sizes[0] and not row.skipped]
        return {
            "format_version": BENCH_VERSION,
            "num_envs": self._sizes[0],
            "steps_per_second": {row.engine: row.steps_per_second for row in first},
            "memory_bytes": {row.engine: row.memory_bytes for row in first},
            "device": self._device,
            "threads": self._threads(),
            "dofs": int(self._model.nv),
            "rows": [asdict(row) for row in rows],
        }


def _measure(plugins: Sequence[Path], values: Any, device: str, num_envs: int, seconds: float) -> tuple[float, int]:
    for plugin in plugins:
        load_plugin(plugin)
    c = EvalConfig.parse(values)
    robot = c.checked_robot()
    return measure(
        lambda count: Simulation(robot, c.actuator, c.randomization, count, c.physics, device, c.seed),
        num_envs,
        seconds,
    )
