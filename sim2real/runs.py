"""A run folder, and the versioned config in it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import yaml

from sim2real.errors import InputError
from sim2real.files import MEGABYTE, check_version, read_text, write_atomically

CONFIG_VERSION = 1


class _PlainLoader(yaml.SafeLoader):
    """Reads `1e-3` as a number, and refuses aliases, with which a small file can expand without bound."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("aliases are not allowed")
        return super().compose_node(parent, index)


_PlainLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[0-9.]+[eE][-+]?[0-9]+$"), list("-+0123456789.")
)


@dataclass(frozen=True)
class RunFolder:
    """The files of one training run."""

    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def policy(self) -> Path:
        return self.path / "policy.onnx"

    @property
    def scorecard(self) -> Path:
        return self.path / "scorecard.json"

    @property
    def stress(self) -> Path:
        return self.path / "stress.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    def checkpoint(self, name: str) -> Path:
        """`last` resumes the run; `best` has the networks that did best without noise."""
        return self.path / "checkpoints" / f"{name}.pt"

    def read_config(self) -> dict[str, Any]:
        """Names and numbers: nothing in the file is instantiated or interpolated."""
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no config.yaml. Check the path.")
        text = read_text(self.config, MEGABYTE)
        try:
            values = yaml.load(text, _PlainLoader)
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise InputError(f"{self.config} is not valid YAML ({' '.join(str(error).split())}). Mend it.") from None
        check_version(
            values.pop("format_version", None) if isinstance(values, dict) else None, CONFIG_VERSION, self.config
        )
        return values

    def write_config(self, values: Mapping[str, Any]) -> None:
        text = yaml.safe_dump(
            {"format_version": CONFIG_VERSION, **values},
            sort_keys=False,
            default_flow_style=None,
            width=120,
            allow_unicode=True,
        )
        write_atomically(self.config, text)

    def check_unused(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(p.name != ".lock" for p in self.path.iterdir())):
            raise InputError(
                f"{self.path} is already in use. Continue that run with resume=true, or choose another run_dir."
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Make the folder and hold it against other processes. The hold ends with this process, however that ends."""
        lock = filelock.FileLock(self.path / ".lock", blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another process is training in {self.path}. Wait for it, or choose another run_dir."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}. Choose another run_dir.") from None
        try:
            yield
        finally:
            lock.release()
