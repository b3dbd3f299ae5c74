"""The grid of conditions, on the shipped walker."""

import json

import numpy as np
import pytest

from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.evaluate import Bench, probe
from sim2real.evaluate.probe import Outcomes, probe_for
from sim2real.evaluate.stress import AXES, StressResult, safe_interval, stress
from sim2real.experiments.conditions import conditions_for
from sim2real.physics import Simulation
from sim2real.runtime import Policy

FAST = ("physics.engine=auto", "physics.threads=1")


@pytest.fixture(scope="module")
def walker():
    return Policy.load("velocity")


@pytest.fixture(scope="module")
def result(walker):
    return stress(walker, conditions_for(walker, FAST), maps=())


def test_a_trial_earns_the_share_that_it_followed_and_nothing_if_it_fell():
    outcomes = Outcomes(np.array([[0, 0, 0, 1], [1, 1, 1, 1]], bool), np.array([[0.1, 0.4, 2.5, 0.0], [np.nan] * 4]))
    np.testing.assert_allclose(outcomes.falls, [0.25, 1])
    np.testing.assert_allclose(outcomes.error, [1.0, np.nan])
    np.testing.assert_allclose(outcomes.score, [(0.9 + 0.6) / 4, 0])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(".....", (0, 4)), ("F...F", (1, 3)), (".F.e.", (2, 2)), ("..F..", None), ("..e..", None), ("e....", (1, 4))],
)
def test_the_safe_interval_ends_at_the_first_fall_or_large_error(cells, expected):
    fell = np.array([[cell == "F", False] for cell in cells])
    errors = np.array([[0.31 if cell == "e" else 0.29] * 2 for cell in cells])
    assert safe_interval([0, 1, 2, 3, 4], 2, Outcomes(fell, errors)) == expected


@pytest.mark.parametrize("name", AXES)
def test_each_axis_passes_the_training_range_and_hurts_the_walker(result, name):
    axis = result.axes[name]
    assert axis.safe[0] <= axis.nominal <= axis.safe[1]
    assert axis.values[0] <= axis.trained[0] and axis.values[-1] > 1.2 * axis.trained[1]
    assert min(axis.score) < axis.score[axis.values.index(axis.nominal)] - 0.03


def test_a_cell_agrees_with_ordinary_trials_in_mujoco_at_its_values(walker, result):
    axis = result.axes["friction_scale"]
    commands = np.tile(probe_for(walker).commands, (2, 1))
    for scale in (1.0, 4.0):
        fixed = [f"randomization.friction_scale_range=[{scale},{scale}]", "randomization.vin_range=[7.4,7.4]"]
        bench = Bench(conditions_for(walker, [*fixed, "randomization.delay_range=[0.02,0.02]", "physics.threads=1"]))
        trace = bench.run(walker, lambda _: {"twist": commands}, np.arange(16) >= 8, 6.0)
        miss = (trace.twist[50:].mean(axis=0) - commands) * (1, 1, 0.3)
        followed = 1 - np.linalg.norm(miss, axis=1) / np.linalg.norm(commands * (1, 1, 0.3), axis=1)
        expected = np.mean(followed.clip(0) * (trace.gravity_b[..., 2] < -0.6).all(axis=0))
        assert axis.score[axis.values.index(scale)] == pytest.approx(expected, abs=0.08)


def test_a_map_has_each_pair_of_values_in_its_own_cell(walker, monkeypatch):
    """The outcome is planted: a trial falls if the simulation has both a weak battery and a heavy load."""
    simulations, build = [], Simulation.__init__
    monkeypatch.setattr(Simulation, "__init__", lambda sim, *a, **k: (build(sim, *a, **k), simulations.append(sim))[0])

    def planted(trace, robot):
        vin, mass = (simulations[0].parameters[name].numpy()[:, 0] for name in ("vin", "extra_mass"))
        return (vin < 5.2) & (mass > 0.1)

    monkeypatch.setattr(probe, "SECONDS", 0.02)
    monkeypatch.setattr(probe, "SETTLED", 0)
    monkeypatch.setitem(vars(probe_for(walker)), "fallen", planted)
    found = stress(walker, conditions_for(walker, FAST), maps=[("vin", "extra_mass")])
    volts, loads = found.axes["vin"].values, found.axes["extra_mass"].values
    assert found.maps[0].falls == [[float(vin < 5.2 and load > 0.1) for vin in volts] for load in loads]
    assert len(simulations) == 1


def test_the_command_writes_json_and_a_page_and_leaves_out_what_the_servos_lack(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(probe, "SECONDS", 0.04)
    monkeypatch.setattr(probe, "SETTLED", 0)
    monkeypatch.chdir(out := tmp_path)
    assert main(["stress", "velocity", "actuator=pd", "physics.threads=1", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert StressResult.read(out / "stress.json").plain() == printed
    assert set(AXES) - set(printed["axes"]) >= {"backlash", "vin_drop_gain"}
    assert [(m["x"], m["y"]) for m in printed["maps"]] == [
        ("friction_scale", "extra_mass"),
        ("foot_friction", "push_speed"),
    ]
    assert (out / "stress.html").read_text().count("<svg") == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--map", "dealy,vin"], "Closest: 'delay'"),
        (["--map", "vin"], "two axes"),
        (["--map", "vin,vin"], "twice"),
        (["--repeats", "0"], "1 or more"),
        (["randomization.delay_jitter=true"], "delay_jitter"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, capsys, arguments, message):
    assert main(["stress", "velocity", "--out", str(tmp_path), *arguments]) == 2
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "damage",
    [
        lambda v: v["axes"]["vin"]["falls"].pop(),
        lambda v: v["axes"]["vin"].update(nominal=1.0),
        lambda v: v["axes"].update(other=v["axes"]["vin"]),
        lambda v: v.update(format_version=99),
        lambda v: v.update(maps=[{"x": "vin", "y": "delay", "falls": [[0]], "error": [[0]]}]),
    ],
)
def test_a_damaged_result_is_refused(result, tmp_path, damage):
    values = result.plain()
    damage(values)
    (tmp_path / "stress.json").write_text(json.dumps(values))
    with pytest.raises(InputError, match=r"stress\.json"):
        StressResult.read(tmp_path / "stress.json")


def test_a_task_without_a_probe_is_told_what_to_do_instead(tmp_path, capsys):
    assert main(["stress", "sitstand", "--out", str(tmp_path)]) == 2
    assert "Judge it with eval" in capsys.readouterr().err and not list(tmp_path.iterdir())
