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
from sim2real.files import MEGABYTE, check_version, cut_short, read_text, write_atomically
from sim2real.interface.record import upgraded_profile

CONFIG_VERSION = 2


class _PlainLoader(yaml.SafeLoader):
    """Refuses tags, repeated keys, and aliases, with which a small file can expand without bound."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent) or event.tag:
            raise yaml.YAMLError(f"line {event.start_mark.line + 1} has an alias or a tag, which are not allowed")
        node = super().compose_node(parent, index)
        if isinstance(parent, yaml.MappingNode) and index is None:
            seen = vars(parent).setdefault("keys", set())
            if str(node.value) in seen:
                raise yaml.YAMLError(f"line {event.start_mark.line + 1} repeats a key")
            seen.add(str(node.value))
        return node


class _PlainDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> Any:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


for _side in (_PlainLoader, _PlainDumper):  # `1e-3` is a number, so text of that shape is written in quotes.
    _side.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)[eE][-+]?[0-9]+$"), "-+0123456789."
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

    @property
    def model(self) -> Path:
        """The folder with the run's own copy of its robot's model."""
        return self.path / "model"

    def checkpoint(self, name: str) -> Path:
        """`last` resumes the run; `best` has the networks that did best without noise."""
        return self.path / "checkpoints" / f"{name}.pt"

    def read_config(self) -> dict[str, Any]:
        """Names and numbers, in today's format: nothing in the file is instantiated or interpolated."""
        if not self.config.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no config.yaml. Check the path.")
        text = read_text(self.config, MEGABYTE)
        try:
            values = yaml.load(text, _PlainLoader)
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            raise InputError(f"{self.config} is not valid YAML ({' '.join(str(error).split())}). Mend it.") from None
        version = values.pop("format_version", None) if isinstance(values, dict) else None
        check_version(version, CONFIG_VERSION, self.config)
        if version == 1 and isinstance(values.get("robot"), dict):
            values["robot"] = upgraded_profile(values)
        return values

    def write_config(self, values: Mapping[str, Any]) -> None:
        text = yaml.dump(
            {"format_version": CONFIG_VERSION, **values},
            Dumper=_PlainDumper,
            sort_keys=False,
            default_flow_style=None,
            width=120,
            allow_unicode=True,
        )
        write_atomically(self.config, text)

    def check_unused(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Give run_dir the name of a new folder.")
        before_a_run = {self.path / ".lock", *cut_short(self.config)}  # all that is left by a kill at the very start
        if self.path.exists() and set(self.path.iterdir()) - before_a_run:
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
            for file in (self.config, self.policy, self.checkpoint("last"), self.checkpoint("best")):
                for partial in cut_short(file):  # Only the holder writes these, so it is a killed process's.
                    partial.unlink(missing_ok=True)
            yield
        finally:
            lock.release()
