import json
from types import SimpleNamespace

import numpy as np
import pytest

from sim2real.errors import InputError
from sim2real.interface import Readings
from sim2real.runtime.recording import Recorder, Recording

POLICY = SimpleNamespace(interface=SimpleNamespace(joints=("a", "b"), control_dt=0.02), training={"task": "velocity"})


def record(paths, ticks=(0, 1, 3)):
    rng = np.random.default_rng(0)
    written = []
    with Recorder(paths, POLICY, np.arange(len(paths)), "eval") as log:
        for tick in ticks:
            *readings, twist, targets = (rng.normal(size=(len(paths), size)) for size in (3, 3, 2, 2, 1, 3, 2))
            log.add(tick, tick * 0.02, Readings(*readings), {"twist": twist}, targets)
            written.append([*readings, twist, targets])
    return [np.array(column) for column in zip(*written, strict=True)]


def test_each_robot_of_a_batch_reads_back_as_written(tmp_path):
    paths = [tmp_path / "new" / "0.jsonl", tmp_path / "new" / "1.jsonl"]
    written = record(paths)
    for k, path in enumerate(paths):
        log = Recording.load(path)
        read = [log.gyro_b, log.gravity_b, log.joint_pos, log.joint_vel, log.voltage[:, None], log.twist, log.targets]
        for found, expected in zip(read, written, strict=True):
            np.testing.assert_allclose(found, expected[:, k], atol=6e-6)
        assert (log.joints, log.tick.tolist(), log.training) == (("a", "b"), [0, 1, 3], POLICY.training)
        assert json.loads(path.read_text().splitlines()[0])["chain"] == ("raw", "daemon")[k]


def test_a_log_is_never_replaced(tmp_path):
    (tmp_path / "1.jsonl").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        record([tmp_path / "0.jsonl", tmp_path / "1.jsonl"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_log_cut_short_by_a_crash_keeps_its_whole_rows(tmp_path):
    record([path := tmp_path / "log.jsonl"])
    path.write_text(path.read_text()[:-30])
    assert Recording.load(path).tick.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 2', '"format_version": 3', "Upgrade sim2real"),
        ('"joints"', '"links"', "is not a log"),
        ('"tick":3', '"tick":1', "Line 4 .* does not follow"),
        ('"tick":3', '"tick":1e15', "Line 4 .* does not follow"),
        ('"time":0.02', '"time":null', "Line 3 .*'time' must be a finite number"),
        ('"targets":[', '"targets":[1,', "Line 2 .*'targets' must be 2 finite numbers"),
        ('"tick":3', '"doing":[],"tick":3', "Line 4 .*'doing' must be a short name"),
        ('"time":0.06', '"time":0.01', "Line 4 .* does not follow"),
        ('"tick":3', '"commands":{"head":[null]},"tick":3', "Line 4 .*'head' must be 1 finite"),
        ('"tick":0', '"servos":{"pwm":[0,0]},"tick":0', "Line 3 .*servos' 'pwm' must be 2 finite"),
        ('"tick":1,', '"tick":1', "Line 3 .* not valid JSON"),
    ],
)
def test_a_damaged_log_is_refused_with_its_line(tmp_path, old, new, message):
    record([path := tmp_path / "log.jsonl"])
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        Recording.load(path)
