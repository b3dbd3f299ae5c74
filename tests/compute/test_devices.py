import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import warp as wp

import sim2real
from sim2real.compute import devices
from sim2real.compute.batch import Batch, native_width
from sim2real.errors import InputError
from sim2real.physics import Simulation


def test_warp_starts_in_silence_and_stderr_works_afterwards():
    code = "import os; from sim2real.compute.batch import Batch; Batch(1); os.write(2, b'after')"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert (result.stdout, result.stderr) == (b"", b"after")


@pytest.mark.parametrize("device", ["tpu", "cuda:", "cuda:x", "cuda:-1", "cuda:²", "cpu:0", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(InputError, match=r"Use (device=)?cpu"):
        devices.check_device(device)


def test_a_driver_that_is_too_old_is_named_with_the_wheel_that_works(monkeypatch):
    for name, value in {"device_count": 0, "driver_version": (12, 4), "toolkit_version": (13, 4)}.items():
        monkeypatch.setattr(wp, f"get_cuda_{name}", lambda value=value: value)
    with pytest.raises(InputError, match=r"driver has CUDA 12\.4\..* \+cu12 wheel"):
        devices.check_device("cuda")


def test_a_device_that_cannot_capture_steps_to_the_same_bits(monkeypatch):
    config, states = sim2real.compose([]), []
    for captures in (True, False):
        if not captures:
            monkeypatch.setattr("sim2real.compute.batch.can_capture", lambda device: False)
            monkeypatch.delattr(wp, "capture_launch")
        sim = Simulation(config.checked_robot(), config.actuator, config.randomization, 32, config.physics)
        for _ in range(3):
            sim.step()
        states.append(sim.arrays.qvel.numpy().copy())
    assert states[0].any() and np.array_equal(*states)


@pytest.mark.skipif(sys.platform != "linux", reason="The kernel's list of features is the oracle.")
def test_the_lanes_are_as_wide_as_the_processors_registers():
    flags = Path("/proc/cpuinfo").read_text().split()
    assert native_width() == (16 if "avx512f" in flags else 8 if "avx2" in flags else 4)


@pytest.mark.parametrize(
    ("found", "width"),
    [(["AVX", "AVX2", "AVX512F"], 16), (["X86_V3", "X86_V4"], 16), (["AVX"], 8), (["X86_V3"], 8), (["ASIMDHP"], 4)],
)
def test_both_of_numpys_namings_give_the_lanes(monkeypatch, found, width):
    monkeypatch.setattr(np, "show_config", lambda _: {"SIMD Extensions": {"found": found, "not found": ["X86_V4"]}})
    assert native_width() == width


def test_threads_keep_to_a_limit_on_the_cores(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # joblib applies it as it does a container's quota.
    assert Batch(64).threads == 1


def test_the_tightest_limit_of_a_job_counts(tmp_path):
    for folder, limit, used in (("", "max", 1), ("job", "1000", 300), ("job/step", "5000", 200)):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "memory.max").write_text(f"{limit}\n")
        (tmp_path / folder / "memory.stat").write_text(f"anon {used}\nfile 600\n")
    (tmp_path / "own").write_text("0::/job/step\n")
    assert sorted(devices._cgroup_memory(tmp_path, tmp_path / "own")) == [700, 4800]
    assert devices._cgroup_memory(tmp_path / "none", tmp_path / "none") == []


@pytest.mark.parametrize("dtype", [np.float32, np.uint32])
@pytest.mark.parametrize("shape", [(), (3,), (2, 3), (0,)])
def test_a_field_behaves_the_same_through_the_path_that_a_gpu_takes(shape, dtype):
    batch = Batch(5)
    direct, remote = (batch.field(name, np.ones(shape), dtype) for name in ("direct", "remote"))
    remote._host = None
    values = np.random.default_rng(0).integers(1 << 32, size=(2, *shape))
    for field in (direct, remote):
        field.write(slice(1, None), 7.0)
        field.write(np.array([4, 1]), values)
        field.write(np.array([], int), 9.0)
        field.write(np.arange(5) == 3, np.broadcast_to(2, (1, *shape)))
        field.add(np.array([0, 2]), np.full((2, *shape), 3, dtype))
    np.testing.assert_array_equal(remote.numpy(), direct.numpy(), strict=True)
    np.testing.assert_array_equal(remote.read(np.array([1, 0])), direct.read(np.array([1, 0])), strict=True)


def test_torch_views_share_the_fields_memory():
    field = Batch(5).field("x", np.zeros(3))
    field.torch()[4, 1] = 2.0
    assert field.torch().data_ptr() == field.storage.ptr
    assert field.storage.dtype is wp.float32 and field.numpy()[4].tolist() == [0, 2, 0]
