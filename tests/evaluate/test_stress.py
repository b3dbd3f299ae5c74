"""The grid of conditions, on the shipped walker."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.evaluate import Bench, probe
from sim2real.evaluate.probe import Outcomes, probe_for
from sim2real.evaluate.stress import AXES, EDGE_TRIALS, StressResult, settled_edges, stress
from sim2real.evaluate.trained import task_settings
from sim2real.experiments.conditions import conditions_for
from sim2real.physics import Simulation
from sim2real.registry import TASKS
from sim2real.report.robustness import write_stress_page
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
    assert settled_edges(Outcomes(fell, errors), [np.arange(5)], 2, 0.3, None, 2).ends == [expected]


def test_an_end_at_which_a_tenth_of_the_trials_fall_is_called_safe_one_time_in_a_hundred_at_most():
    """Planted fall rates. Sixteen trials alone take the first bad cell 0.9^16 = 19% of the time."""
    rng, rates, ends, extra = np.random.default_rng(0), np.array([0.0, 0.0, 0.0, 0.1, 0.1, 0.1, 1.0]), [], []

    def trials(cells, count=32):
        extra.append(len(cells) * count)
        return Outcomes(rng.random((len(cells), count)) < rates[cells, None], np.zeros((len(cells), count)))

    cells = np.arange(len(rates))
    for _ in range(10_000):
        ends += settled_edges(trials(cells, 16), [cells], 1, 0.3, trials, 48).ends
    low, high = np.array(ends).T
    assert 0.9**EDGE_TRIALS <= 0.01 and EDGE_TRIALS <= 48
    assert (low == 0).all() and high.min() == 2 and 0.004 < (high > 2).mean() <= 0.01
    assert sum(extra) / len(ends) < 7 * 16 + 2.5 * 32  # Little more than the two ends are tried again.


def test_an_end_moves_inwards_when_its_further_trials_fall(walker, monkeypatch):
    """The planted falls, at 0.6 m/s of push and above, show only in trials with other draws than the grid's."""
    seeds = []

    def planted(self, bench, policy, count, fixed, pushes):
        seeds.append(bench.config.seed)
        hard = np.linalg.norm(next(iter(pushes.values())), axis=1) > 0.55
        return Outcomes(hard & (seeds[-1] != seeds[0]) & (np.arange(count) % 32 == 0), np.zeros(count))

    monkeypatch.setattr(probe.Probe, "outcomes", planted)
    found = stress(walker, conditions_for(walker, FAST), maps=())
    assert found.axes["push_speed"].safe == (0, 0.5) and found.axes["vin"].safe == (4, 10)
    assert found.axes["push_speed"].falls[-4:] == [0, *[round(1 / 48, 4)] * 3]
    assert (found.trials, found.edge_trials, found.score) == (16, 48, 1) and len(set(seeds)) == len(seeds)


@pytest.mark.parametrize("most", [0.15, 0.0])
def test_a_walker_is_asked_only_for_what_it_was_trained_on(walker, monkeypatch, most):
    settings = task_settings(walker).plain()
    settings["commands"] |= {"vx_range": [0, most], "vy_range": [0, 0], "yaw_rate_range": [0, 0]}
    monkeypatch.setitem(walker.training, "task_settings", settings)
    commands = probe_for(walker).commands_for(walker)
    assert commands.shape == (8, 3) and commands.max() == most and not commands[:, 1:].any()
    assert (commands[:, 0] > 0).all() == (most > 0)
    assert probe_for(walker).outcomes(Bench(conditions_for(walker, FAST)), walker, 16).error < 0.25


@pytest.mark.parametrize("task", ["velocity_rough", "velstand", "sitstand", "ground_pick", "ball_kick"])
def test_each_tasks_own_trials_suit_its_policy_and_not_a_plain_walker(walker, task, monkeypatch):
    policy = Policy.load(task)
    bench, trials = Bench(conditions_for(policy, FAST)), probe_for(policy)
    own = trials.outcomes(bench, policy, 32).score
    monkeypatch.setitem(walker.training, "task", task)
    monkeypatch.setitem(walker.training, "task_settings", task_settings(policy).plain())
    plain = trials.outcomes(bench, walker, 32).score
    assert own > 0.6 and plain < own
    if isinstance(trials, probe.Probe):  # It is the task's own start that the walker finds hard.
        assert plain < replace(trials, start=None).outcomes(bench, walker, 32).score - 0.05
    assert 0 < min(times := trials.push_times(policy, bench.robot)) < max(times) < trials.duration(policy, bench.robot)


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
        vin, mass = (simulations[-1].parameters[name].numpy()[:, 0] for name in ("vin", "extra_mass"))
        return (vin < 5.2) & (mass > 0.1)

    monkeypatch.setattr(probe, "SECONDS", 0.02)
    monkeypatch.setattr(probe, "SETTLING", 0)
    monkeypatch.setitem(vars(probe_for(walker)), "fallen", planted)
    found = stress(walker, conditions_for(walker, FAST), maps=[("vin", "extra_mass")])
    volts, loads = found.axes["vin"].values, found.axes["extra_mass"].values
    assert found.maps[0].falls == [[float(vin < 5.2 and load > 0.1) for vin in volts] for load in loads]


def test_the_command_writes_json_and_a_page_and_leaves_out_what_the_servos_lack(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(probe, "SECONDS", 0.04)
    monkeypatch.setattr(probe, "SETTLING", 0)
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


def test_a_page_makes_only_the_claim_that_its_trials_bear(result, tmp_path):
    stored = StressResult.read(next(Path(__file__).parents[1].glob("stored/format_1_sweep/*/stress.json")))
    kick = result.model_copy(update={"measure": "success"})
    pages = []
    for each in (result, stored, kick):
        write_stress_page(tmp_path / "page.html", each, "it")
        pages.append((tmp_path / "page.html").read_text())
    assert ["one time in 100" in page for page in pages] == [True, False, True]
    assert "with a chance of 81%" in pages[1]  # It had two trials in a cell.
    assert "tracking" in pages[0] and "tracking" not in pages[2].lower() and "command" not in pages[2]


def test_a_task_without_a_probe_is_told_what_to_do_instead(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(TASKS["sitstand"], "probe", None)
    assert main(["stress", "sitstand", "--out", str(tmp_path)]) == 2
    assert "Judge it with eval" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_the_load_on_each_servo_is_given_for_the_nominal_robot_and_for_the_worst_safe_one(result, walker, tmp_path):
    nominal, worst = ({row["servo"]: row for row in rows} for rows in (result.servos, result.strained_servos))
    assert list(nominal) == list(walker.interface.joints) and 0.2 < nominal["left_knee"]["rms_a"] < 0.6
    assert all(worst[name]["rms_a"] > row["rms_a"] for name, row in nominal.items())
    write_stress_page(tmp_path / "page.html", result, "walker")
    assert (tmp_path / "page.html").read_text().count("left_knee") == 2
