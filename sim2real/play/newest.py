"""Follows a run that is still training."""

from pathlib import Path
from typing import Self

from sim2real.files import user_path
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy


class Newest:
    """The run's latest checkpoint, which may be worse than its best. Once the run is finished, its final policy."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._seen: tuple[Path, int] | None = None

    @classmethod
    def of(cls, source: str) -> Self | None:
        """None unless `source` is an unfinished run with a checkpoint."""
        run = RunFolder(user_path(source))
        return cls(run) if run.checkpoint("last").is_file() and not run.scorecard.exists() else None

    def poll(self) -> Policy | None:
        """None if it is as in the last call. A run replaces its files whole, so they can be read at any time."""
        from sim2real.learn.checkpoints import load_checkpoint
        from sim2real.learn.export import export_policy

        run = self._run
        file = run.policy if run.scorecard.exists() else run.checkpoint("last")
        if not file.is_file() or self._seen == (stamp := (file, file.stat().st_mtime_ns)):
            return None
        self._seen = stamp
        if file == run.policy:
            return Policy.load(file)
        return Policy(export_policy(load_checkpoint(file), file), str(file))
