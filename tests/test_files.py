"""The readers and writers that every stored file passes through."""

import errno
import json
import os
import pickle
import threading
import zipfile
from typing import Literal

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from sim2real.actuators import ServoFit
from sim2real.errors import InputError, unknown
from sim2real.files import MEGABYTE, check_version, parse_json, read_bytes, read_json, write_atomically
from sim2real.learn.checkpoints import SIZE_LIMIT, load_checkpoint, save_checkpoint
from sim2real.runs.folder import RunFolder
from sim2real.runtime import Policy
from sim2real.settings import Range, Settings
from sim2real.shipped import asset

SAVED_AS = {
    "UTF-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
plain_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.from_regex(r"\d\.?e-?\d"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them_give_the_clean_files_result(tmp_path, form):
    folder = tmp_path / "mes données"
    folder.mkdir()
    text = asset("servos", "xl330", "m6.json").read_text()
    (folder / "Fit.JSON").write_bytes(SAVED_AS[form](text.replace('"m6"', '"M6"').replace('"xl330"', '"XL330"')))
    assert ServoFit.load(folder / "Fit.JSON") == ServoFit.load("xl330/m6")
    (folder / "config.yaml").write_bytes(SAVED_AS[form]("format_version: 1\nrate: 1e-3\npath: café\nall: 30_000\n"))
    assert RunFolder(folder).read_config() == {"rate": 0.001, "path": "café", "all": 30000}


@seeded
@given(values=st.dictionaries(st.text(max_size=8), plain_data, max_size=4))
def test_a_config_reads_back_as_it_was_written(scratch, values):
    RunFolder(scratch).write_config(values | {"again": list(values.values())})
    assert RunFolder(scratch).read_config() == values | {"again": list(values.values())}


def test_a_stored_config_is_only_data(tmp_path):
    values = {"seed": "${oc.env:HOME}", "task": {"_target_": "pathlib.Path.touch", "_args_": [str(tmp_path / "ran")]}}
    RunFolder(tmp_path).write_config(values)
    assert RunFolder(tmp_path).read_config() == values
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("format_version: 1\nseed: !!python/name:os.getcwd ''", "line 2 has an alias or a tag"),
        ("format_version: 1\nseed: !!timestamp soon", "line 2 has an alias or a tag"),
        ("format_version: 1\na: &a [1]\nb: *a", "line 3 has an alias"),
        ("format_version: 1\nseed: 1\nseed: 2", "line 3 repeats a key"),
        ("format_version: 1\na: " + "[" * 2000, "not valid YAML"),
        ("format_version: 9", "Upgrade sim2real"),
        ("seed: 0", "no format version"),
        ("", "no format version"),
        ("#" * (MEGABYTE + 1), "limit of 1 MB"),
    ],
    ids=range(9),
)
def test_a_bad_config_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        RunFolder(tmp_path).read_config()


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"kt": 1, "kt": 2}', "'kt' appears twice"), ("[1]", "one JSON object"), ("[" * 10**5, "not valid JSON")],
    ids=range(3),
)
def test_bad_json_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_json(text, "fit.json")


@pytest.mark.parametrize("version", [None, True, "1", 1.0, 0])
def test_a_version_is_a_positive_integer(version):
    with pytest.raises(InputError, match="no format version"):
        check_version(version, 1, "file")


@pytest.mark.parametrize("read", [load_checkpoint, Policy.load, ServoFit.load, read_json])
def test_a_file_over_the_limit_is_refused_by_its_size(tmp_path, read):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(SIZE_LIMIT + 1)  # It is sparse.
    with pytest.raises(InputError, match="over the limit of"):
        read(tmp_path / "huge")


@pytest.mark.parametrize("extra", [0, 1])
def test_the_limit_holds_for_a_pipe_which_has_no_size(tmp_path, extra):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[b"x" * (2 * MEGABYTE + extra)])
    writer.start()
    if extra:
        with pytest.raises(InputError, match="limit of 2 MB"):
            read_bytes(pipe, 2 * MEGABYTE)
    else:
        assert read_bytes(pipe, 2 * MEGABYTE) == b"x" * 2 * MEGABYTE
    writer.join()


def test_a_message_stays_one_short_line_whatever_it_quotes():
    message = str(unknown("key", "a\nb\x1b[2J" + "c" * 10**6, ["seed"]))
    assert message.isprintable() and len(message) < 300 and r"a\nb\x1b[2J" in message
    assert str(pickle.loads(pickle.dumps(InputError("café\n")))) == r"café\n"


class Example(Settings):
    kind: Literal["adam", "soap"] | None = None
    rate: float = 1.0
    span: Range = (0.0, 1.0)
    on: bool = False


def test_settings_take_choices_in_any_case_and_numbers_in_any_form():
    assert Example.parse({"kind": "ADAM", "rate": "1e-3", "on": True}) == Example(kind="adam", rate=0.001, on=True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"rate": True}, "rate takes a number"),
        ({"span": [False, 2]}, "span takes a number"),
        ({"rate": "0,5"}, "rate: must be a valid number.*'0,5'"),
        ({"rate": float("nan")}, "finite"),
        ({"span": [2, 1]}, r"reversed. Write \[1, 2\]"),
        ({"span": [2]}, r"write it as \[low, high\]"),
        ({"RATE": 2}, "Closest: 'rate'"),
    ],
)
def test_a_setting_that_would_be_misread_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        Example.parse(values)


def test_a_full_disk_keeps_the_old_file_and_leaves_nothing_else(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_atomically(path := tmp_path / "last.pt", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*/last\.pt"):
        write_atomically(path, "new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("last.pt", "old")]


def test_two_writers_of_one_file_do_not_mix(tmp_path, monkeypatch):
    def second_writer_cuts_in(_):
        monkeypatch.undo()
        write_atomically(path, "second, and longer")

    path = tmp_path / ("é" * 127)
    monkeypatch.setattr(os, "fsync", second_writer_cuts_in)
    write_atomically(path, "first")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "first")]


@pytest.mark.parametrize("folders_sync", [True, False])
def test_the_file_is_synced_and_then_its_folder_and_its_permissions_are_the_usual(tmp_path, monkeypatch, folders_sync):
    def sync(descriptor):
        synced.append((os.fstat(descriptor).st_ino, path.exists()))
        if path.exists() and not folders_sync:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))

    path, synced = tmp_path / "policy.onnx", []
    monkeypatch.setattr(os, "fsync", sync)
    write_atomically(path, "new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
    (tmp_path / "plain").write_text("")
    assert path.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_run_that_was_killed_before_its_first_file_can_start_again(tmp_path, monkeypatch):
    run = RunFolder(tmp_path)
    with run.writing(), monkeypatch.context() as killed:
        for step in ("replace", "unlink"):
            killed.setattr(type(tmp_path), step, lambda *_, **__: None)
        run.write_config({})
    (tmp_path / ".config.yaml.partial").write_text("format_ver")  # as earlier releases named it
    assert len(list(tmp_path.glob("*.partial"))) == 2
    run.check_unused()
    with run.writing():
        run.write_config({})
    assert not list(tmp_path.glob("*.partial"))
    with pytest.raises(InputError, match="already in use"):
        run.check_unused()


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_checkpoint_that_holds_code_is_refused_and_not_run(tmp_path):
    torch.save({"format_version": 1, "learner": Touches(tmp_path / "ran")}, tmp_path / "best.pt")
    with pytest.raises(InputError, match="not a whole sim2real checkpoint"):
        load_checkpoint(tmp_path / "best.pt")
    assert not (tmp_path / "ran").exists()


def test_a_small_checkpoint_that_stands_for_a_huge_one_is_refused(tmp_path):
    endless = []
    endless.append(endless)
    for value in (torch.zeros(1).expand(10**6, 10**6), endless):
        torch.save({"format_version": 1, "learner": value}, tmp_path / "best.pt")
        with pytest.raises(InputError, match="not a whole"):
            load_checkpoint(tmp_path / "best.pt")


def test_other_files_are_not_checkpoints(tmp_path):
    torch.save({"model_state_dict": {}}, tmp_path / "rsl_rl.pt")
    with pytest.raises(InputError, match="sim2real did not write it"):
        load_checkpoint(tmp_path / "rsl_rl.pt")
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("a/notes.txt", "hello")
    (tmp_path / "fit.json").write_text(json.dumps({"format_version": 1}))
    for name in ("other.zip", "fit.json"):
        with pytest.raises(InputError, match="not a whole"):
            load_checkpoint(tmp_path / name)


@seeded
@given(place=st.integers(0, 10**6), change=st.integers(0, 255))
def test_a_damaged_checkpoint_is_refused_and_never_misread(scratch, place, change):
    """A change of 0 cuts the file short."""
    weights, path = np.arange(1000, dtype=np.float32), scratch / "last.pt"
    save_checkpoint(path, {"weights": weights, "steps": 5})
    content = bytearray(path.read_bytes())
    place %= len(content)
    content[place] ^= change
    path.write_bytes(content if change else content[:place])
    try:
        state = load_checkpoint(path)
    except InputError:
        return
    assert state["steps"] == 5 and (state["weights"].numpy() == weights).all()
