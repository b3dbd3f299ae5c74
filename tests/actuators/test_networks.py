"""An imported network acts as ONNX Runtime runs its file, and keeps the time that it was made for."""

import numpy as np
import onnx
import onnxruntime
import pytest
import warp as wp
from actuator_networks import SCALES, write_lstm, write_mlp, write_transposing

from sim2real.actuators import ActuatorBank, ComposedActuator, Composition, NeuralDrive
from sim2real.cli import main
from sim2real.errors import InputError


def last_effort(drive, dt, errors, speeds):
    bank = ActuatorBank([Composition(drive=drive)], dt)
    for error, speed in zip(errors, speeds, strict=True):
        q, v, target, forces = (wp.array([[value]], dtype=float) for value in (-error, speed, 0, 0))
        bank.step(q, v, target, forces)
    return forces.numpy().item()


def by_onnx_runtime(path, inputs):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: np.float32([inputs])})[0].item()


def test_transposes_and_broadcasts_are_kept(tmp_path):
    path = write_transposing(tmp_path / "net.onnx")
    for errors, speeds in np.random.default_rng(0).normal(size=(3, 2, 3)):
        expected = by_onnx_runtime(path, [*errors[::-1], *speeds[::-1]])
        assert last_effort(NeuralDrive(network=path), 0.005, errors, speeds) == pytest.approx(expected, abs=1e-5)
    assert NeuralDrive(network=write_transposing(tmp_path / "of_five.onnx", 5)) == NeuralDrive(network=path)


def test_a_graph_that_would_be_misread_is_refused(tmp_path):
    """It halves its hidden state between steps, off the path that the reader follows."""
    model = onnx.load(path := write_lstm(tmp_path / "net.onnx"))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32([0.5]), "half"))
    model.graph.node[0].input[5] = "leaked"
    model.graph.node.insert(0, onnx.helper.make_node("Mul", ["h0", "half"], ["leaked"]))
    onnx.save(model, path)
    with pytest.raises(InputError, match="would differ from ONNX Runtime's"):
        NeuralDrive.parse({"network": path})


@pytest.mark.parametrize("dt", [0.004, 0.002, 0.005, 0.01])
@pytest.mark.parametrize(("in_file", "in_config"), [({"dt": 0.004}, None), ({"sample_dt_s": 0.004}, None), ({}, 0.004)])
def test_a_history_is_as_long_in_seconds_at_any_step(tmp_path, dt, in_file, in_config):
    """Its inputs are ramps in time, which linear interpolation gets exactly."""
    path = write_mlp(tmp_path / "net.onnx", input_idx=[0, 1, 4], **in_file)
    drive = NeuralDrive.parse({"network": path, "dt": in_config})
    now, then = np.arange(-11, 1) * dt, -0.004 * np.array([0, 1, 4])
    inputs = [*(0.3 + 40 * then) * SCALES["pos_scale"], *(-1 - 90 * then) * SCALES["vel_scale"]]
    expected = by_onnx_runtime(path, inputs) * SCALES["effort_scale"]
    assert last_effort(drive, dt, 0.3 + 40 * now, -1 - 90 * now) == pytest.approx(expected, abs=1e-5)


def test_a_config_that_names_no_step_keeps_5_ms_at_another_rate(tmp_path):
    drive = {"kind": "NeuralDrive", "network": write_mlp(tmp_path / "net.onnx", input_idx=[0, 2])}
    [joint] = ComposedActuator.parse({"drive": drive, "armature": 0.01}).declare(["hip"])
    assert joint.drive.at_step(0.0025).network.input_idx == (0, 4)


def test_a_step_that_cannot_be_kept_is_refused_before_anything_is_written(tmp_path, capsys):
    path = write_lstm(tmp_path / "net.onnx", dt=0.001)
    arguments = ["train", "actuator=neural", f"actuator.drive.network={path}", f"run_dir={tmp_path / 'run'}"]
    assert main(arguments) == 2 and "cannot run every 0.005 s. Simulate at 1000 Hz" in capsys.readouterr().err
    assert main([*arguments, "actuator.drive.dt=0.005"]) == 2 and "file says 0.001" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
