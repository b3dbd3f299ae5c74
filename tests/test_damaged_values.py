"""Any one value of a stored file may be anything: its reader takes the file or refuses it, and never crashes."""

import copy
import json
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real.actuators import ServoFit
from sim2real.errors import InputError
from sim2real.evaluate import task_settings
from sim2real.evaluate.scorecard import as_trained
from sim2real.files import read_json
from sim2real.interface.metadata import METADATA_KEY, read_metadata
from sim2real.learn.config import TrainConfig
from sim2real.runs.folder import RunFolder
from sim2real.runtime.recording import Recording
from sim2real.shipped import asset

STORED = RunFolder(Path(__file__).parent / "stored" / "format_1")
ODD = [None, True, -1, 0, 10**400, 1e308, float("nan"), "", "x", "${x}", "\0", "~nobody_here/a", [], [[]], {}, {"a": 1}]


def places(values, above=()):
    if isinstance(values, dict | list):
        for key, value in values.items() if isinstance(values, dict) else enumerate(values[:2]):
            yield (*above, key)
            yield from places(value, (*above, key))


def a_config():
    return STORED.read_config(), lambda values, _: TrainConfig.parse(values)


def a_servo_fit():
    return read_json(asset("servos", "xl330", "m6.json")), lambda values, _: ServoFit.parse(values).drive()


def a_policys_metadata(file=STORED.policy):
    def read(values, _):
        _, training = read_metadata({METADATA_KEY: json.dumps(values)}, "policy.onnx")
        policy = SimpleNamespace(name="policy.onnx", training=training)
        as_trained(policy).robot.file()
        task_settings(policy)

    content = file.read_bytes().decode(errors="replace")
    return json.JSONDecoder().raw_decode(content, content.index('{"format_version"'))[0], read


def a_version_2_policys_metadata():
    return a_policys_metadata(STORED.path.with_name("format_2") / "policy.onnx")


def a_robots_log():
    def read(rows, folder):
        (folder / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
        Recording.load(folder / "log.jsonl")

    header, *rows = map(json.loads, (STORED.path / "trial_000.jsonl").read_text().splitlines())
    return [header | {"training": {}}, *rows], read


@pytest.mark.parametrize(
    "example", [a_config, a_servo_fit, a_policys_metadata, a_version_2_policys_metadata, a_robots_log]
)
def test_it_is_read_or_refused(example, tmp_path):
    whole, read = example()
    read(whole, tmp_path)
    shallow_first = sorted(places(whole), key=len)

    @settings(derandomize=True, database=None, deadline=None, max_examples=400)
    @given(st.sampled_from(shallow_first), st.sampled_from(ODD))
    def damaged(place, value):
        parent = values = copy.deepcopy(whole)
        for key in place[:-1]:
            parent = parent[key]
        parent[place[-1]] = value
        with suppress(InputError):
            read(values, tmp_path)

    damaged()
