"""Actuators as configs, ONNX files and USD declare them, and what is refused."""

import json

import numpy as np
import onnx
import pytest
import torch
import warp as wp
from actuator_networks import write_lstm, write_mlp, write_usd

from sim2real.actuators import (
    DRIVES,
    USD_SCHEMAS,
    ActuatorBank,
    ComposedActuator,
    Composition,
    DcMotorClamp,
    MaxEffortClamp,
    NeuralDrive,
    PdDrive,
    PidDrive,
    PositionTableClamp,
    read_usd,
)
from sim2real.errors import InputError

PD = {"kind": "PdDrive", "kp": 1.0}


def table(positions, efforts):
    return {"clamps": [{"kind": "PositionTableClamp", "lookup_positions": positions, "lookup_efforts": efforts}]}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"drive": PD | {"kp": -1}}, "PdDrive: kp: must be greater than or equal to 0"),
        ({"drive": PD | {"kd": float("nan")}}, "kd: must be a finite number"),
        ({"drive": PD | {"kpp": 1}}, "Unknown key 'kpp'. Closest: 'kp'"),
        ({"drive": {"kind": "PidDriv"}}, "Unknown drive 'PidDriv'. Closest: 'PidDrive'.*--plugin"),
        ({"drive": {"kp": 1}}, "needs a 'kind'"),
        ({"clamps": [PD]}, "Unknown clamp 'PdDrive'"),
        ({"clamps": [{"kind": "DcMotorClamp", "velocity_limit": 3}]}, "needs a finite saturation_effort"),
        (table([0, 1, 0.5], [1, 1, 1]), "not sorted: 0.5 follows 1"),
        (table([0, 1], [1]), "2 lookup_positions and 1 lookup_efforts"),
        (table([0], [-1]), "lookup_efforts: must be greater"),
        ({"delay_steps": -1}, "delay_steps: must be greater"),
        ({"implicit": {"iterations": 3}}, "Closest: 'max_iterations'"),
        ({"drive": None, "joints": {"hip": {"drive": PD}}}, "No drive for knee"),
        ({"joints": {"kne": {}}}, "Closest: 'knee'"),
    ],
)
def test_a_bad_composition_names_its_cause(values, message):
    with pytest.raises(InputError, match=message):
        ComposedActuator.parse({"drive": PD, "armature": 0.01} | values).declare(["hip", "knee"])


def test_a_bad_network_names_its_cause(tmp_path):
    path = tmp_path / "net.onnx"

    def refused(message):
        with pytest.raises(InputError, match=message):
            NeuralDrive.parse({"network": str(path)})

    refused("Cannot read")
    write_mlp(path, inputs=3)
    refused(r"wrong shape: layer 0 takes 3 inputs, and input_idx \[0\] gives 2")
    write_mlp(path, outputs=2)
    refused("wrong shape: the network has 2 outputs")
    write_lstm(path, hidden_size=5)
    refused("wrong shape: its metadata has hidden_size 5")
    write_mlp(path, effort_scal=3)
    refused("key 'effort_scal' would do nothing. Name it 'effort_scale'")
    write_mlp(path, "Sin")
    refused("Sin is not supported")
    model = onnx.load(write_mlp(path))
    model.graph.node[1].CopyFrom(onnx.helper.make_node("Mul", ["a", "a"], ["b"]))
    onnx.save(model, path)
    refused("branches at Mul")
    onnx.save(onnx.load(write_mlp(path)), path, save_as_external_data=True, size_threshold=0)
    refused("weights are in another file")
    path.write_bytes(path.read_bytes()[:100])
    refused("not a whole ONNX file")


def test_a_networks_settings_may_each_have_a_metadata_entry(tmp_path):
    path = write_mlp(tmp_path / "net.onnx", input_idx=[0, 2], input_order="vel_pos")
    expected, model = NeuralDrive(network=path), onnx.load(path)
    settings = json.loads(model.metadata_props[0].value) | {"author": "a lab"}
    onnx.helper.set_model_props(model, {key: str(value) for key, value in settings.items()})
    onnx.save(model, path)
    assert NeuralDrive(network=path) == expected
    assert expected.network.effort_scale == 2


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = torch.nn.LSTM(2, 5, num_layers=2)
        kinds = (torch.nn.ReLU, torch.nn.Softsign, torch.nn.Sigmoid)
        self.head = torch.nn.Sequential(*(m for kind in kinds for m in (torch.nn.Linear(5, 5), kind())))
        self.last = torch.nn.Linear(5, 1, bias=False)

    def forward(self, x, hidden, cell):
        y, (hidden, cell) = self.lstm((x - torch.tensor([0.1, -0.2])) / torch.tensor([0.5, 2.0]), (hidden, cell))
        return torch.tanh(self.last(self.head(y[-1]) * 4.0 - 2.0)) * 3.0 + 0.5, hidden, cell


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_a_two_layer_lstm_exported_by_torch_acts_as_in_torch(dynamo, tmp_path):
    torch.manual_seed(0)
    network, state = Recurrent(), [torch.zeros(2, 1, 5), torch.zeros(2, 1, 5)]
    for weights in network.parameters():
        torch.nn.init.normal_(weights, std=0.5)
    example = (torch.zeros(1, 1, 2), *state)
    torch.onnx.export(network, example, tmp_path / "net.onnx", dynamo=dynamo, external_data=False)
    stored = json.loads(json.dumps(NeuralDrive(network=tmp_path / "net.onnx").plain()))
    bank, efforts = ActuatorBank([Composition.parse({"drive": stored})], 0.01), []
    for error, speed in np.random.default_rng(0).normal(0, 3, (24, 2)).tolist():
        q, v, target, forces = (wp.array([[value]], dtype=float) for value in (-error, speed, 0, 0))
        bank.step(q, v, target, forces)
        expected, *state = network(torch.tensor([[[error, speed]]]), *state)
        efforts.append(expected.item())
        assert forces.numpy().item() == pytest.approx(efforts[-1], abs=2e-5)
    assert np.ptp(efforts) > 0.05


@DRIVES.register
@USD_SCHEMAS.named("WeakSpringAPI")
class WeakSpring(PdDrive):
    spare_gain: float


def test_usd_declares_every_part_and_a_users_own(tmp_path):
    network = write_mlp(tmp_path / "net.onnx")
    path = write_usd(
        tmp_path / "robot.usda",
        hip=(
            ["NewtonPIDControlAPI", "NewtonActuatorDelayAPI", "NewtonDCMotorClampingAPI", "NewtonMaxEffortClampingAPI"],
            *(f"float newton:{x}" for x in ("kp = 2", "ki = 0.5", "integralMax = inf", "constEffort = 0.25")),
            *(f"float newton:{x}" for x in ("saturationEffort = 3", "velocityLimit = 4", "maxEffort = 1.5")),
            "int newton:delaySteps = 3",
        ),
        knee=(
            ["NewtonNeuralControlAPI", "NewtonPositionBasedClampingAPI"],
            "asset newton:modelPath = @net.onnx@",
            "float[] newton:lookupPositions = [-1, 1]",
            "float[] newton:lookupEfforts = [2, 0.5]",
        ),
        toe=(["WeakSpringAPI"], "float newton:kp = 1", "float newton:spareGain = 7"),
    )
    hip_clamps = [DcMotorClamp(saturation_effort=3, velocity_limit=4), MaxEffortClamp(max_effort=1.5)]
    knee_clamps = [PositionTableClamp(lookup_positions=(-1, 1), lookup_efforts=(2, 0.5))]
    assert read_usd(path) == {
        "hip": Composition(drive=PidDrive(kp=2, ki=0.5, const_effort=0.25), clamps=hip_clamps, delay_steps=3),
        "knee": Composition(drive=NeuralDrive(network=network), clamps=knee_clamps),
        "toe": Composition(drive=WeakSpring(kp=1, spare_gain=7)),
    }

    config = ComposedActuator.parse({"usd": str(path), "armature": 0.01, "joints": {"hip": {"armature": 0.02}}})
    stored = json.dumps(config.plain())
    assert str(tmp_path) not in stored
    joints = ComposedActuator.parse(json.loads(stored)).declare(["toe", "hip", "knee"])
    assert joints == config.declare(["toe", "hip", "knee"])
    assert (joints[1].drive.ki, joints[1].delay_steps, joints[1].armature) == (0.5, 3, 0.02)


@pytest.mark.parametrize(
    ("actuator", "message"),
    [
        ((["NewtonPDControlAPI", "MagicAPI"],), "/robot/hip_motor: Unknown actuator schema 'MagicAPI'"),
        ((["NewtonPDControlAPI"], "float newton:ki = 1"), "Unknown attribute for its schemas 'newton:ki'"),
        ((["NewtonPDControlAPI"], "float newton:kp = -1"), "kp: must be greater than or equal to 0"),
        ((["NewtonPDControlAPI"], "float newton:kp.timeSamples = {0: 1}"), "kp: must be a valid number"),
        ((["NewtonPDControlAPI"], "{"), "not a valid USD file"),
        ((["NewtonPDControlAPI", "NewtonPIDControlAPI"],), "2 drive schemas"),
        ((["NewtonMaxEffortClampingAPI"],), "0 drive schemas"),
    ],
)
def test_a_bad_usd_actuator_names_its_cause(actuator, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_usd(write_usd(tmp_path / "robot.usda", hip=actuator))


@pytest.mark.parametrize("attribute", ["newton:timeStepsPerSecond", "physxScene:timeStepsPerSecond"])
def test_usd_steps_are_as_long_as_the_stage_says(attribute, tmp_path):
    write_mlp(tmp_path / "net.onnx", input_idx=[0, 10])
    delayed = (["NewtonPDControlAPI", "NewtonActuatorDelayAPI"], "float newton:kp = 1", "int newton:delaySteps = 10")
    learnt = (["NewtonNeuralControlAPI"], "asset newton:modelPath = @net.onnx@")
    scene = f'def PhysicsScene "scene" {{\nint {attribute} = 1000\n}}\n'
    path = write_usd(tmp_path / "robot.usda", scene, hip=delayed, knee=learnt, toe=delayed)
    config = ComposedActuator.parse({"usd": str(path), "armature": 0.01, "joints": {"toe": {"delay_steps": 1}}})
    hip, knee, toe = ComposedActuator.parse(config.plain()).declare(["hip", "knee", "toe"])
    assert knee.drive.at_step(0.005).network.input_idx == (0, 2)
    for dt, lags in ((0.005, [2, 1]), (0.002, [5, 1])):
        bank, rest = ActuatorBank([hip, toe], dt), wp.zeros((1, 2))
        for k in range(8):
            bank.step(rest, rest, wp.full((1, 2), float(k)), wp.zeros((1, 2)))
        assert (7 - bank.signals.target.numpy()[0]).tolist() == lags

    with pytest.raises(InputError, match=r"is 0\. Set it to one positive number"):
        read_usd(write_usd(tmp_path / "still.usda", scene.replace("1000", "0"), hip=delayed))
