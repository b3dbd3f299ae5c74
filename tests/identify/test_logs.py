import copy
import json
import math

import numpy as np
import pytest
from bench_logs import M1, make_log, saved

from sim2real.errors import InputError
from sim2real.identify.logs import read_logs
from sim2real.identify.pendulum import Pendulums

CLEAN = make_log(M1, "lift_and_drop", seconds=3)


def edited(header=None, drop=(), **columns):
    """`columns` map an entry's old value and its index to the new value."""
    log = {key: value for key, value in (copy.deepcopy(CLEAN) | (header or {})).items() if key not in drop}
    for k, entry in enumerate(log.get("entries", ())):
        entry |= {key: change(entry.get(key), k) for key, change in columns.items()}
        for key in drop:
            entry.pop(key, None)
    return log


def thinned(keep):
    return edited({"entries": [entry for k, entry in enumerate(CLEAN["entries"]) if keep(k)]}, drop=["dt"])


@pytest.mark.parametrize(
    "log",
    [
        CLEAN,
        thinned(lambda k: k % 4 == 0),
        thinned(lambda k: k % 7 in (0, 1, 3, 6)),
        edited({"arm-mass": 0.03}, drop=["arm_mass"]),
        edited(timestamp=lambda t, _: t + 1.7e9),
        edited(drop=["timestamp", "speed", "motor", "trajectory"]),
        edited(torque_enable=lambda on, _: int(on)),
        edited(drop=["vin"], input_volts=lambda *_: 7.4),
        edited({"entries": CLEAN["entries"][:50] + CLEAN["entries"][49:]}),
    ],
    ids=["processed", "20 ms", "uneven", "arm-mass", "epoch", "bare", "0 and 1", "measured volts", "repeated time"],
)
def test_forms_of_one_run_replay_alike(log, tmp_path):
    (read,), notes = read_logs(saved([log], tmp_path))
    assert (read.arm_mass, read.vin, notes) == (0.03, 7.4, [])
    assert len(read.position) > 595
    np.testing.assert_allclose(read.position, [e["position"] for e in CLEAN["entries"]][: len(read.goal)], atol=3e-3)
    assert Pendulums([read], 1).errors(M1).max() < 5e-3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_and_no_arm_mass(encoding, tmp_path):
    (tmp_path / "RUN.JSON").write_text(json.dumps(edited(drop=["arm_mass"]), indent=1), encoding, newline="\r\n")
    (read,), _ = read_logs(tmp_path)
    assert read.arm_mass == 0 and read.inertia == pytest.approx(0.003)


def test_strays_and_copies_are_named_and_lengths_may_differ(tmp_path):
    saved([CLEAN, make_log(M1, seconds=1), CLEAN, M1, [1, 2]], tmp_path)
    (tmp_path / "notes.txt").write_text("hello")
    (tmp_path / "._0.json").write_bytes(b"\x00\x05\x16\x07")
    (tmp_path / "old.json").mkdir()
    logs, notes = read_logs(tmp_path)
    assert [(log.name, len(log.position)) for log in logs] == [("0.json", 600), ("1.json", 200)]
    assert [note.split()[1] for note in notes] == ["2.json:", "3.json:", "4.json:", "notes.txt:", "old.json:"]
    assert "copy of 0.json" in notes[0]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (edited(timestamp=lambda t, k: t - (k >= 300)), "time runs backwards at entry 301"),
        (edited(timestamp=lambda t, k: t + (k >= 300)), "nothing was recorded for 1 s after entry 300"),
        (edited(timestamp=lambda t, _: 1000 * t), "in seconds"),
        (edited(position=lambda q, _: math.degrees(q)), "'position'.*degrees"),
        (edited(goal_position=lambda q, _: math.degrees(q)), "'goal_position'.*degrees"),
        (edited(position=lambda q, _: q % math.tau), "without wrapping"),
        (edited(goal_position=lambda q, _: q % math.tau), "'goal_position' jumps by 6.28"),
        (edited(position=lambda q, _: round(2048 + 651.9 * q)), "'position'.*encoder counts"),
        (edited(speed=lambda *_: 4), "Give 'speed' in rad/s"),
        (edited(position=lambda q, k: math.nan if k == 9 else q), "entry 10 has nan for 'position'"),
        (edited(position=lambda q, _: str(q)), "entry 1 has '0.0' for 'position'"),
        (edited(drop=["torque_enable"]), "entry 1 has no 'torque_enable'"),
        (edited(drop=["entries"]), "'entries' must be a list"),
        (thinned(lambda k: k < 20), "it lasts 0.095 s"),
        (edited(drop=["kp"]), "'kp' is missing"),
        (edited({"length": 100}), "'length' must be .* in m, not 100"),
        (edited({"mass": 300}), "'mass' must be .* in kg"),
        (edited({"arm-mass": 0.5}), "differ"),
        (edited(drop=["vin"]), "give --vin"),
        (edited({"vin": 15.0}, input_volts=lambda *_: 7.3), "'vin' is 15 V, and the servo measured 7.3 V"),
    ],
)
def test_a_damaged_log_is_refused_by_name(log, message, tmp_path):
    with pytest.raises(InputError, match=rf"1\.json: .*{message}"):
        read_logs(saved([CLEAN, log], tmp_path))


@pytest.mark.parametrize("size", [0, 5000])
def test_a_truncated_file_is_refused_by_name(size, tmp_path):
    (saved([CLEAN], tmp_path) / "cut.json").write_text(json.dumps(CLEAN)[:size])
    with pytest.raises(InputError, match=r"cut\.json is not valid JSON"):
        read_logs(tmp_path)


@pytest.mark.parametrize("key", ["mass", "position"])
def test_a_key_written_twice_is_refused(key, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(CLEAN).replace(f'"{key}":', f'"{key}": 0.1, "{key}":', 1))
    with pytest.raises(InputError, match=rf"run\.json .*'{key}' appears twice"):
        read_logs(tmp_path)


def test_a_voltage_can_be_given_for_logs_without_one(tmp_path):
    logs, _ = read_logs(saved([CLEAN, edited(drop=["vin"])], tmp_path), vin=48)
    assert [log.vin for log in logs] == [7.4, 48]


def test_a_folder_without_logs(tmp_path):
    with pytest.raises(InputError, match="no bench logs"):
        read_logs(tmp_path)
    with pytest.raises(InputError, match="no folder"):
        read_logs(tmp_path / "absent")
