"""`job.json`: what a sweep notes in the folder of each of its runs."""

from pathlib import Path
from typing import Literal, Self

from sim2real.files import check_version, read_json, write_json
from sim2real.settings import Settings

JOB_FILE = "job.json"
JOB_VERSION = 2


class JobRecord(Settings):
    format_version: int = JOB_VERSION
    overrides: dict[str, str]  # as text, for labels: the run's config.yaml has what they came to
    state: Literal["unfinished", "finished", "failed"]
    error: str | None = None
    release: str | None = None  # that began the run. Version 1 does not say.

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        path = folder / JOB_FILE
        if not path.is_file():
            return None
        values = read_json(path)
        check_version(values.get("format_version"), JOB_VERSION, path)
        return cls.parse(values, str(path))

    def write(self, folder: Path) -> None:
        write_json(folder / JOB_FILE, self.plain())
