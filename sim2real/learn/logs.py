"""Where a run's metrics go: always to `metrics.jsonl`, and to TensorBoard or W&B as configured."""

import json
import math
import os
import secrets
import sys
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Protocol, Self

import pydantic

from sim2real.files import MEGABYTE, check_version, read_bytes, read_text, write_atomically
from sim2real.runs.folder import RunFolder
from sim2real.settings import Settings

METRICS_VERSION = 1
METRICS_LIMIT = 1024 * MEGABYTE
WANDB_PATIENCE = 120.0  # [s] for the last upload. What is left can be sent with `wandb sync`.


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

    def conclude(self, summary: Mapping[str, float | str]) -> None: ...

    def close(self, failed: bool) -> None: ...


class _TensorBoard:
    def __init__(self, run: RunFolder, first_step: int) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._writer = SummaryWriter(str(run.path / "tensorboard"), purge_step=first_step + 1 if first_step else None)

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._writer.add_scalar(name, value, step)

    def conclude(self, summary: Mapping[str, float | str]) -> None:
        self._writer.add_text("result", "\n\n".join(f"{name}: {value}" for name, value in summary.items()))

    def close(self, failed: bool) -> None:
        self._writer.close()


class _Wandb:
    def __init__(self, run: RunFolder, logger: LoggerConfig, config: dict[str, Any]) -> None:
        offline = logger.mode != "online"
        if offline:
            os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        # A resumed run keeps its id, and so stays one run.
        identifier = run.path / "wandb" / "id"
        if not identifier.is_file():
            identifier.parent.mkdir(exist_ok=True)
            write_atomically(identifier, secrets.token_hex(8))
        self._folder = run
        self._run = wandb.init(
            project=logger.project,
            entity=logger.entity,
            group=logger.group,
            mode=logger.mode or "offline",
            id=read_text(identifier).strip(),
            resume=None if offline else "allow",
            name=run.path.resolve().name,
            dir=run.path,
            config=config,
            reinit="create_new",
            settings=wandb.Settings(silent=True, console="off", finish_timeout=WANDB_PATIENCE, x_disable_stats=offline),
        )

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        self._run.log(dict(metrics), step=step)

    def conclude(self, summary: Mapping[str, float | str]) -> None:
        import wandb

        self._run.summary.update(dict(summary))
        artifact, run = wandb.Artifact(f"policy-{self._run.id}", "model", metadata=dict(summary)), self._folder
        for file in (run.policy, run.config, run.scorecard, run.stress, run.report):
            if file.is_file():
                artifact.add_file(str(file))
        self._run.log_artifact(artifact)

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

    def conclude(self, summary: Mapping[str, float | str]) -> None:
        """Hand over the run's result, and its files where the logger keeps any."""
        if writer := self._writer:
            self._guarded(lambda: writer.conclude(summary))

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
    for line in read_bytes(run.metrics, METRICS_LIMIT).splitlines() if run.metrics.is_file() else ():
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(row, dict) and isinstance(row.get("step"), int):
            rows.append({name: value for name, value in row.items() if isinstance(value, int | float)})
        elif isinstance(row, dict) and "format_version" in row:
            check_version(row["format_version"], METRICS_VERSION, run.metrics)
    return rows
