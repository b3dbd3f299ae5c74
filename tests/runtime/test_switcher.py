"""The switcher, seen from outside: each made policy writes its own number and its commands into the targets."""

from dataclasses import replace

import numpy as np
import pytest
from foreign_policies import foreign_policy
from made_policies import linear_policy, with_role

from sim2real.errors import InputError
from sim2real.interface import Layout, Readings
from sim2real.runtime import ControlLoop, Policy
from sim2real.runtime.repertoire import Repertoire
from sim2real.runtime.switcher import Switcher

SHIPPED = Policy.load("velocity").interface
HOME = np.array(SHIPPED.home)
NUMBERS = {"walk": 0.1, "stand": 0.2, "sitstand": 0.3, "ground_pick": 0.4, "skill": 0.5}
DURATIONS = {"ground_pick": 4.0, "skill": 1.0}
ASKED = {"twist": [0.2, 0.1, -0.3], "head_command": [0.4, 0, 0, 0]}


def telling(slot, **changes):
    """Its actions are its number, the twist, the first head command, and the last action's number."""
    weight = np.zeros((61, 14))
    weight[48:52, 1:5], weight[34, 5] = np.eye(4), 1
    content = linear_policy(weight, NUMBERS[slot] * np.eye(14)[0])
    return Policy(with_role(slot, DURATIONS.get(slot), content=content, **changes), f"{slot}.onnx")


def switcher_of(*slots, daemon=False):
    return Switcher(Repertoire([telling(slot) if isinstance(slot, str) else slot for slot in slots]), daemon)


def readings(tilt=0.0):
    gravity_b = [[np.sin(np.radians(tilt)), 0, -np.cos(np.radians(tilt))]]
    return Readings(np.zeros((1, 3)), np.array(gravity_b), HOME[None], np.zeros((1, 14)), np.array([[7.4]]))


def run(switcher, ticks, commands=ASKED, tilt=0.0):
    return np.array([(switcher.tick(readings(tilt), commands)[0] - HOME)[:6] for _ in range(ticks)])


def settle(switcher):
    """It stands still with nothing commanded."""
    run(switcher, 16, {})


def close(found, expected):
    np.testing.assert_allclose(found, np.broadcast_to(expected, np.shape(found)), atol=1e-5)


@pytest.mark.parametrize("daemon", [False, True])
def test_one_walker_acts_as_in_the_plain_loop_to_the_bit(daemon):
    policy = Policy.load("velocity")
    switcher, loop = switcher_of(policy, daemon=daemon), ControlLoop(policy, [daemon])
    for tilt in range(0, 90, 9):
        assert (switcher.tick(readings(tilt), ASKED) == loop.tick(readings(tilt), ASKED)).all()


def test_the_stand_policy_runs_up_to_a_twist_of_0_05_and_sees_the_walkers_last_action():
    switcher = switcher_of("walk", "stand")
    close(run(switcher, 1, {"twist": [0.03, 0, 0.041]}), [0.1, 0.03, 0, 0.041, 0, 0])
    close(run(switcher, 1, {"twist": [0.03, 0, 0.039]}), [0.2, 0.03, 0, 0.039, 0, 0.1])


def test_each_move_gets_its_commands_for_its_time_and_hands_back():
    switcher, walking = switcher_of("skill", "walk", "ground_pick", "sitstand"), [0.1, 0.2, 0.1, -0.3, 0.4]
    assert switcher.ask("made_skill") is None
    close(run(switcher, 50)[:, :5], [0.5, 0, 0, 0, 0])
    close(run(switcher, 1), [*walking, 0.5])

    settle(switcher)
    switcher.ask("made_ground_pick")
    told, angle = run(switcher, 141), 2 * np.pi * np.arange(140) / 200
    close(told[:140, :5], np.transpose([0.4 + 0 * angle, np.cos(angle), np.sin(angle), 0 * angle, 0 * angle]))
    close(told[140, :5], walking)

    settle(switcher)
    switcher.ask("made_sitstand")
    close(run(switcher, 400)[:, :5], [0.3, 1, 0, 0, 0.4])
    switcher.ask("made_sitstand")
    close(run(switcher, 150)[:, :5], [0.3, 0, 0, 0, 0.4])
    close(run(switcher, 1)[0, :5], walking)


def test_a_move_waits_until_the_robot_has_been_commanded_nothing_and_stood_still_for_0_3_s():
    switcher, stepping = switcher_of("walk", "skill"), replace(readings(), joint_vel=np.eye(14)[3:4] * 1.1)
    run(switcher, 1)
    assert switcher.ask("made_skill") is None and "stopping for the made_skill" in switcher.ask("made_skill")
    close(run(switcher, 14)[:, :5], [0.1, 0, 0, 0, 0])
    switcher.tick(stepping, ASKED)
    close(run(switcher, 15)[:, :5], [0.1, 0, 0, 0, 0])
    assert switcher.doing == "stopping"
    close(run(switcher, 2)[1, 0], 0.5)

    run(switcher, 50)
    switcher.ask("made_skill")
    assert any(switcher.tick(stepping, ASKED) is None or switcher.dropped for _ in range(252))
    assert switcher.dropped == ("made_skill", "the robot did not stand still") and switcher.doing == "walk"


def test_a_walker_that_goes_on_stepping_is_calmed_more_and_more_before_it_is_lowered():
    switcher, stepping = switcher_of("walk"), replace(readings(), joint_vel=np.eye(14)[3:4] * 1.1)
    switcher.halt()
    scales = np.array([(switcher.tick(stepping, ASKED)[0] - HOME)[0] / NUMBERS["walk"] for _ in range(240)])
    close(scales[[24, 74, 149, 224]], [1.0, 0.85, 0.75, 0.65])
    assert not switcher.at_rest


def test_a_halt_lets_a_seated_robot_rise_and_then_takes_no_more_requests():
    switcher = switcher_of("walk", "sitstand")
    switcher.ask("made_sitstand")
    run(switcher, 10)
    switcher.halt()
    close(run(switcher, 150)[:, :5], [0.3, 0, 0, 0, 0])
    assert not switcher.at_rest and switcher.ask("made_sitstand") == "the robot is stopping for the end"
    close(run(switcher, 16)[:, :5], [0.1, 0, 0, 0, 0])
    assert switcher.at_rest


def test_on_the_daemons_chain_the_filter_goes_on_and_only_the_users_commands_are_smoothed():
    switcher = switcher_of("walk", telling("sitstand", action_scale=0.5), daemon=True)
    close(run(switcher, 1, {})[0, 0], 0.9 * 0.1)
    switcher.ask("made_sitstand")
    close(run(switcher, 1, {})[0, :2], [0.7 * 0.5 * 0.3 + 0.3 * 0.09, 0.7 * 0.5])

    switcher = switcher_of("walk", "ground_pick", daemon=True)
    switcher.ask("made_ground_pick")
    before, after = run(switcher, 141, {})[-2:]
    close(after[:3], 0.7 * np.array([0.09, 0, 0]) + 0.3 * before[:3])  # No trace of the phase reaches the walker.


def test_a_memory_is_empty_after_each_switch():
    lstm = Policy(with_role("walk", content=foreign_policy(memory="lstm")[1]), "lstm.onnx")
    silent = Policy(with_role("skill", 0.02, content=linear_policy(np.zeros((61, 14)))), "silent.onnx")
    switcher = switcher_of(lstm, silent)
    first = run(switcher, 3, {})
    switcher.ask("made_skill")
    close(run(switcher, 4, {})[1:], first)


def test_no_move_starts_during_another_or_on_a_seated_robot():
    switcher = switcher_of("walk", "skill", "sitstand")
    switcher.ask("made_skill")
    assert switcher.ask("made_sitstand") == switcher.ask("made_skill") == "the made_skill is not over"
    run(switcher, 50)
    settle(switcher)
    assert [switcher.ask(f"made_{slot}") for slot in ("sitstand", "skill", "sitstand", "sitstand")] == [
        None,
        "the robot is seated",
        None,
        "the rise is not over",
    ]


@pytest.mark.parametrize(
    ("slot", "twist"), [("stand", [0, 0]), ("sitstand", [0, 0]), ("skill", [0, 0]), ("ground_pick", [-0.309, -0.951])]
)
def test_a_lone_policy_rests_as_at_the_end_of_its_move(slot, twist):
    assert run(switcher_of(slot), 1)[0, :3] == pytest.approx([NUMBERS[slot], *twist], abs=1e-3)


@pytest.mark.parametrize(("move", "ticks"), [(None, 3), ("sitstand", 3), ("skill", 51), ("ground_pick", 141)])
def test_a_fall_counts_except_while_a_skill_or_a_pick_may_bend_the_trunk(move, ticks):
    switcher = switcher_of("walk", "skill", "ground_pick", "sitstand")
    if move:
        switcher.ask(f"made_{move}")
    run(switcher, ticks - 1, tilt=70)
    assert not switcher.helpless
    run(switcher, 1, tilt=70)
    assert switcher.helpless and switcher.ask("made_skill") == "the robot is down"


def test_a_long_skill_cannot_keep_a_fallen_robot_stiff():
    switcher = switcher_of("walk", Policy(with_role("skill", 600.0), "long.onnx"))
    switcher.ask("made_skill")
    run(switcher, 400, tilt=90)
    assert switcher.helpless


def test_a_walker_that_gets_up_takes_over_without_commands_for_8_s():
    switcher = switcher_of(telling("walk", gets_up=True), "sitstand")
    switcher.ask("made_sitstand")
    for _ in range(2):
        close(run(switcher, 300, tilt=90)[2:, :5], [0.1, 0, 0, 0, 0])
        run(switcher, 49, tilt=20)
        assert switcher.doing == "getting up" and not switcher.helpless
        close(run(switcher, 1)[0, :5], [0.1, 0.2, 0.1, -0.3, 0.4])
    run(switcher, 3, tilt=90)
    run(switcher, 398, tilt=45)
    assert not switcher.helpless
    run(switcher, 1, tilt=45)
    assert switcher.helpless


def test_skills_are_named_apart_and_printably():
    skills = [telling("skill", task=task) for task in ("kick", "kick", "walk", "a\x1b[2J")]
    assert list(Repertoire([telling("walk"), *skills]).moves) == ["kick", "kick_2", "walk_2", "a_2J"]


@pytest.mark.parametrize(
    ("first", "slot", "changes", "message"),
    [
        ("walk", "walk", {}, "both for the walk slot"),
        ("skill", "ground_pick", {}, "keeps the robot standing"),
        ("walk", "skill", {"joints": SHIPPED.joints[::-1]}, "skill.onnx and walk.onnx differ in their joints"),
        ("walk", "skill", {"home": tuple((HOME + 0.002).tolist())}, "home pose"),
        ("walk", "skill", {"layout": Layout(SHIPPED.layout.blocks[::-1])}, "observations"),
        ("walk", "skill", {"control_dt": 0.01}, "control rate"),
    ],
)
def test_policies_that_do_not_fit_together_are_refused(first, slot, changes, message):
    with pytest.raises(InputError, match=message):
        Repertoire([telling(first), telling(slot, **changes)])
