"""Where a run's metrics go: always to `metrics.jsonl`, and to TensorBoard or W&B as configured."""

import json
import math
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Protocol, Self

import pydantic

from sim2real.files import write_atomically
from sim2real.runs import RunFolder
from sim2real.settings import Settings

METRICS_VERSION = 1


class LoggerConfig(Settings):
    kind: Annotated[Literal["tensorboard", "wandb", "none"], pydantic.BeforeValidator(lambda name: str(name).lower())]
    project: str | None = None  # This and the rest are W&B's.
    entity: str | None = None
    group: str | None = None
    mode: Literal["offline", "online"] | None = None

    @pydantic.model_validator(mode="after")
    def _acts(self) -> Self:
        if self.kind != "wandb" and (self.project or self.entity or self.group or self.mode):
            raise ValueError("project, entity, group and mode are W&B's settings. Add logger=wandb")
        return self


class Writer(Protocol):
    def write(self, step: int, metrics: Mapping[str, float]) -> None: ...

    def close(self, failed: bool) -> None: ...


class _TensorBoard:
    def __init__(self, run: RunFolder, first_step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(run.path / "tensorboard"), purge_step=first_step + 1 if first_step else None)

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._writer.add_scalar(name, value, step)

    def close(self, failed: bool) -> None:
        self._writer.close()


class _Wandb:
    def __init__(self, run: RunFolder, logger: LoggerConfig, config: dict[str, Any]) -> None:
        import wandb

        self._run = wandb.init(
            project=logger.project,
            entity=logger.entity,
            group=logger.group,
            mode=logger.mode or "offline",
            name=run.path.name,
            dir=run.path,
            config=config,
            reinit="create_new",
            settings=wandb.Settings(silent=True, console="off"),
        )

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        self._run.log(dict(metrics), step=step)

    def close(self, failed: bool) -> None:
        self._run.finish(exit_code=int(failed))


class RunLog:
    """A logger that fails is reported once and dropped; training goes on."""

    def __init__(self, run: RunFolder, logger: LoggerConfig, config: dict[str, Any], first_step: int) -> None:
        self._kind = logger.kind
        self._writer: Writer | None = None
        kept = [json.dumps({"format_version": METRICS_VERSION})]
        kept += [json.dumps(row) for row in read_metrics(run) if row["step"] <= first_step]
        write_atomically(run.metrics, "\n".join(kept) + "\n")
        self._file = run.metrics.open("a", buffering=1)
        if logger.kind == "tensorboard":
            self._writer = self._guarded(lambda: _TensorBoard(run, first_step))
        elif logger.kind == "wandb":
            self._writer = self._guarded(lambda: _Wandb(run, logger, config))

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        finite = {name: value for name, value in metrics.items() if math.isfinite(value)}
        self._file.write(
            json.dumps({"step": step, **{name: float(f"{value:.6g}") for name, value in finite.items()}}) + "\n"
        )
        if writer := self._writer:
            self._guarded(lambda: writer.write(step, finite))

    def close(self, failed: bool) -> None:
        self._file.close()
        if writer := self._writer:
            self._guarded(lambda: writer.close(failed))

    def _guarded(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:
            print(f"The {self._kind} logger failed ({error}). Metrics still go to metrics.jsonl.", file=sys.stderr)
            self._writer = None
            return None


def read_metrics(run: RunFolder) -> list[dict[str, float]]:
    """The rows of `metrics.jsonl`. A line that a crash cut short is left out."""
    rows = []
    for line in run.metrics.read_text(errors="replace").splitlines() if run.metrics.is_file() else ():
        try:
            row = json.loads(line)
        except ValueError:
            continue
        if isinstance(row, dict) and isinstance(row.get("step"), int):
            rows.append(row)
    return rows
