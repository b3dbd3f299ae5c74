"""The ground_pick scorecard and stress trials: the beak takes a payload, and the robot stands up and lets it go."""

import math
from typing import Any

import numpy as np

from sim2real.evaluate import Bench, Trace, task_settings
from sim2real.evaluate.gentleness import BRIEF
from sim2real.evaluate.probe import Trials
from sim2real.evaluate.scorecard import Check
from sim2real.physics import Simulation
from sim2real.physics.payload import find_site
from sim2real.robot import Robot
from sim2real.runtime import Policy
from sim2real.runtime.timing import PICK_END_PHASE

from ..common.stance import in_stance
from ..common.trials import POSTURE, counted, mean, on_each_chain, time_until_always
from .grip import grip, reach

TRIALS = 100  # on each chain
PAYLOADS = (0.125, 0.875)  # the part of the trained range that trials draw from
MIN_SHARE = 0.95


def _period(policy: Policy, robot: Robot) -> float:
    return float(task_settings(policy).period_s)


def _bow(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> dict[str, np.ndarray]:
    """How each trial went."""
    robot, settings = bench.robot, task_settings(policy)
    lightest, heaviest = np.interp(PAYLOADS, (0, 1), settings.payload_range)
    mass = np.random.default_rng(bench.config.seed).uniform(lightest, heaviest, len(daemon))
    site, period, within = find_site(robot.model, settings.beak), settings.period_s, reach(settings, robot)
    carried, beak = list[np.ndarray](), list[np.ndarray]()

    def react(sim: Simulation, now: Trace) -> None:
        phase, payload = np.array(len(carried) * robot.control_dt / period), sim.payload(settings.beak)
        beak.append(now.site_pos_w[:, site, 2].copy())
        grip(payload, mass, phase, beak[-1] <= within, in_stance(now, robot))
        carried.append(payload.mass.numpy() > 0)

    trace = bench.run(policy, lambda _: {}, daemon, period, POSTURE, react=react, **options)
    lowest, back = np.min(beak, axis=0), time_until_always(in_stance(trace, robot), robot.control_dt) / period
    return {
        "lowest": lowest,
        "back": back,
        "reached": (lowest <= within) & carried[robot.ticks(PICK_END_PHASE * period)],
        "returned": (back <= PICK_END_PHASE) & ~carried[-1],
        "touched": trace.body_contact.any(axis=0),
        "fell": ~(trace.gravity_b[..., 2] <= -math.cos(settings.max_tilt)).all(axis=0) | trace.body_contact[-1],
    }


def _under_stress(bench: Bench, policy: Policy, daemon: np.ndarray, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    bows = _bow(bench, policy, daemon, **options)
    return bows["fell"], ~(bows["reached"] & bows["returned"])


PICKING = Trials(_under_stress, _period)


def ground_pick_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    case, daemon = on_each_chain(bench.chains(policy), ["pick"], TRIALS)
    bows = _bow(bench, policy, daemon)
    reached, returned, touching = bows["reached"], bows["returned"], mean(bows["touched"])
    card = counted(case, daemon, {"not reaching": ~reached, "not returning": ~returned}, "picking", 5 * touching)
    figures = {
        "lowest_beak_m": mean(bows["lowest"]),
        "back_at_phase": mean(bows["back"][returned]),
        "floor_touch_share": touching,
    }
    return card | {
        "checks": [
            Check("picks, returns and lets go", mean(reached & returned), MIN_SHARE, at_least=True),
            Check("head or body on the floor", int(bows["touched"].sum()), 0, f"in {len(daemon)} trials"),
        ],
        "loads": {"": (bench.loads[-1], BRIEF)},
        "summary": card["summary"] | figures,
    }
