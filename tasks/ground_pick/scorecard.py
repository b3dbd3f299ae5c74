"""The ground_pick scorecard: one bow, in which the beak takes a payload, and the robot stands up and lets it go."""

from typing import Any

import numpy as np

from sim2real.errors import InputError
from sim2real.evaluate import Bench, Trace
from sim2real.evaluate.scorecard import Check
from sim2real.interface.role import phase_command
from sim2real.physics import Simulation
from sim2real.physics.payload import find_site
from sim2real.physics.simulation import CONTROL_DT
from sim2real.runtime import Policy

from ..common.trials import both_chains, counted, in_stance, time_until_always
from ..velocity.gait import mean
from .grip import BEAK, REACH, grip

TRIALS = 100  # on each chain
PAYLOADS = (0.01, 0.04)  # [kg]
BACK_BY = 0.7  # the phase at which the onboard daemon hands back to the walker
MIN_SHARE = 0.95


def ground_pick_scorecard(bench: Bench, policy: Policy, brief: bool) -> dict[str, Any]:
    if (period := policy.interface.role.duration_s) is None:
        raise InputError(f"{policy.name} does not say its period. Export it again.")
    case, daemon = both_chains(["pick"], TRIALS)
    mass = np.random.default_rng(bench.config.seed).uniform(*PAYLOADS, len(case))
    site, carried = find_site(bench.robot.model, BEAK), list[np.ndarray]()

    def react(sim: Simulation, now: Trace) -> None:
        phase = np.array(len(carried) * CONTROL_DT / period)
        grip(sim.payload(BEAK), mass, phase, now.site_pos_w[:, site, 2], in_stance(now, bench.robot))
        carried.append(sim.payload(BEAK).mass.numpy() > 0)

    def schedule(time: float) -> dict[str, np.ndarray]:
        return {"twist": phase_command(np.full(len(case), time / period))}

    trace = bench.run(policy, schedule, daemon, period, react=react)
    lowest = trace.site_pos_w[:, :, site, 2].min(axis=0)
    back = time_until_always(in_stance(trace, bench.robot)) / period
    reached = (lowest <= REACH) & carried[round(BACK_BY * period / CONTROL_DT)]
    returned = (back <= BACK_BY) & ~carried[-1]
    touching = mean(trace.body_contact.any(axis=0))
    card = counted(case, daemon, {"not reaching": ~reached, "not returning": ~returned}, "picking", touching / 20)
    figures = {"lowest_beak_m": mean(lowest), "back_at_phase": mean(back[returned]), "floor_touch_share": touching}
    return card | {
        "checks": [Check("picks, returns and lets go", mean(reached & returned), MIN_SHARE, at_least=True)],
        "summary": card["summary"] | figures,
    }
