"""ONNX files whose weights are in another file."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from foreign_policies import rewrapped_walker

from sim2real.errors import InputError
from sim2real.runtime import Policy


@pytest.fixture
def path(tmp_path):
    (tmp_path / "run").mkdir()
    path = tmp_path / "run" / "p.onnx"
    onnx.save(onnx.load_from_string(rewrapped_walker()), path, save_as_external_data=True, location="p.onnx.data")
    return path


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        entry.value = location if entry.key == "location" else entry.value
    path.write_bytes(model.SerializeToString())


@pytest.mark.parametrize("one_file", [True, False])
def test_weights_beside_the_file_become_part_of_it(tmp_path, one_file):
    model, path = onnx.load_from_string(rewrapped_walker()), tmp_path / "p.onnx"
    onnx.save(model, path, save_as_external_data=True, all_tensors_to_one_file=one_file, location="p.onnx.data")
    obs = np.random.default_rng(0).normal(size=(4, 61)).astype(np.float32)
    [actions] = onnxruntime.InferenceSession(Policy.load(path).content).run(None, {"obs": obs})
    np.testing.assert_allclose(actions, Policy.load("velocity")(obs), atol=1e-5)


def test_weights_in_the_working_directory_are_not_taken_for_a_file_elsewhere(path, monkeypatch):
    monkeypatch.chdir(path.parent)
    with pytest.raises(InputError, match=r"'p\.onnx\.data', which is not beside it"):
        Policy.load(path.rename(path.parent.parent / "p.onnx"))


@pytest.mark.parametrize("way", ["parent", "absolute", "link"])
def test_weights_in_another_folder_are_refused(path, way):
    moved = path.with_name("p.onnx.data").rename(path.parent.parent / "weights")
    if way == "link":
        path.with_name("p.onnx.data").symlink_to(moved)
    else:
        relocate(path, "../weights" if way == "parent" else str(moved))
    with pytest.raises(InputError, match="outside its own folder"):
        Policy.load(path)


def test_a_download_cache_may_link_both_files(path, tmp_path):
    for name in ("p.onnx", "p.onnx.data"):
        (tmp_path / name).symlink_to(path.with_name(name))
    assert Policy.load(tmp_path / "p.onnx").content == Policy.load(path).content


def test_weights_that_are_cut_short_or_too_large_are_refused(path, monkeypatch):
    data = path.with_name("p.onnx.data")
    with monkeypatch.context() as patch, pytest.raises(InputError, match="with its weights is over the limit"):
        patch.setattr("sim2real.runtime.policy.SIZE_LIMIT", data.stat().st_size + 1)
        Policy.load(path)
    data.write_bytes(data.read_bytes()[:-4])
    with pytest.raises(InputError, match="lacks some of the weights"):
        Policy.load(path)


def test_a_robot_without_the_onnx_package_is_told_to_use_a_bundle(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match="sim2real export"):
        Policy.load(path)
