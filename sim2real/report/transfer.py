"""The matrix of trained-on against tested-on: every policy under the servos and ranges that each setting trained on."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from sim2real import __version__
from sim2real.errors import InputError
from sim2real.evaluate import Bench, EvalConfig
from sim2real.evaluate.probe import probe_for
from sim2real.evaluate.stress import STRESS_SEED, fingerprint
from sim2real.files import check_version, read_json, write_json
from sim2real.report.ranking import Setting
from sim2real.report.results import Result
from sim2real.settings import Settings, Share

TRANSFER_FILE = "transfer.json"
TRANSFER_VERSION = 1
REPEATS = 8  # of each of the probe's cases


class _Scores(Settings):
    """Those measured so far, by policy and conditions, so that writing a report again costs little."""

    format_version: int = TRANSFER_VERSION
    scores: dict[str, Share] = {}


def _trained_on(result: Result) -> EvalConfig:
    config = result.config
    return result.conditions(
        "auto", STRESS_SEED, actuator=config.get("actuator"), randomization=config.get("randomization")
    )


def transfer_matrix(folder: Path, settings: Sequence[Setting]) -> tuple[np.ndarray, list[int]]:
    """Mean scores over the seeds, (settings, columns), and which setting's conditions each column has.

    Settings that trained on the same conditions share a column. NaN marks a policy that does not fit the robot.
    """
    path, scores = folder / TRANSFER_FILE, {}
    with suppress(InputError):
        stored = read_json(path)
        check_version(stored.get("format_version"), TRANSFER_VERSION, path)
        scores = dict(_Scores.parse(stored).scores)
    columns: dict[str, tuple[int, EvalConfig]] = {}
    for k, setting in enumerate(settings):
        with suppress(InputError):  # The model of a version 1 run may be gone.
            config = _trained_on(setting.judged[0])
            text = f"{__version__} {REPEATS} {config.portable().plain() | {'physics': None}}"
            columns.setdefault(hashlib.sha256(text.encode()).hexdigest()[:16], (k, config))

    matrix = np.full((len(settings), len(columns)), np.nan)
    for column, (digest, (_, config)) in enumerate(columns.items()):
        bench = None
        for row, setting in enumerate(settings):
            policies = {f"{fingerprint(run.policy)[:16]} {digest}": run.policy for run in setting.judged if run.policy}
            with suppress(InputError):
                for key in policies.keys() - scores.keys():
                    bench, policy = bench or Bench(config), policies[key]
                    probe = probe_for(policy)
                    scores[key] = float(probe.outcomes(bench, policy, REPEATS * probe.cases).score.round(4))
                matrix[row, column] = np.mean([scores[key] for key in policies])
        write_json(path, _Scores(scores=scores).plain())
    return matrix, [k for k, _ in columns.values()]
