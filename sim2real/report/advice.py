"""Why a run failed its scorecard, and what to try next."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from sim2real.evaluate.diagnosis import Outcome
from sim2real.registry import TASKS
from sim2real.runs.folder import RunFolder

MOST = 3  # causes from the task's own diagnosis
FAULTS = 20  # Fewer episodes that diverged do a run no harm.
PENALTIES = {  # that act on each check of gentleness
    **{"RMS": "straining", "copper loss": "heating", "action rate": "action_rate", "peak joint speed": "overspeed"},
    **{
        "peak joint acceleration": "jolts",
        "longest stall": "servo_stall",
        "force on": "stop_load",
        "impact": "impacts",
    },
}
GAINING = 0.9  # The last evaluations still gain if their best cost is under this share of the earlier ones'.


def advice(
    run: RunFolder, config: Mapping[str, Any], card: Mapping[str, Any], metrics: Sequence[Mapping[str, float]]
) -> list[str]:
    """A few sentences on each cause, the likeliest first. A run that passed gets none."""
    if card["passed"]:
        return []
    outcome = Outcome(config, card, metrics)
    task = str(outcome.setting("task.name"))
    diagnose = getattr(TASKS.get(task), "diagnose", None)  # A report is also written without the task's plugin.
    own = [*[*(diagnose(outcome) if diagnose else ())][:MOST], *_strain(outcome)]
    return [*_physics(outcome), *_more_steps(outcome, run), *(own or [_missed(outcome)])]


def _physics(outcome: Outcome) -> list[str]:
    found = []
    if (faults := outcome.latest("health/faults")) >= FAULTS:
        finer = outcome.trying({"robot.physics_hz": 2 / outcome.robot.physics_dt})
        found.append(f"The simulation diverged in {faults:.0f} episodes: its step may be too long for it.{finer}")
    if outcome.curve("eval/passed").any():
        cause = "A checkpoint passed during training, and then missed the scorecard in MuJoCo."
        if (touching := outcome.figure("self_contact_share")) > 0.02:
            found.append(
                f"{cause} There its parts touch each other {touching:.0%} of the time, where engines differ most."
                + outcome.trying(outcome.times({"task.rewards.crowding.weight": 3}))
            )
        else:
            found.append(f"{cause} It is at the edge of a limit, and other trials tipped it over.")
    return found


def _strain(outcome: Outcome) -> list[str]:
    """Where a policy asks too much of the servos. One that falls has loads that say nothing yet."""
    missed = [c for c in outcome.card["checks"] if not c["passed"] and c["name"].startswith(tuple(PENALTIES))]
    if not any(check["value"] for check in missed) or outcome.card["verdict"] == "falling":
        return []
    figures = ", ".join(
        f"{c['name']} {c['value']:.3g} {c['unit']} (at most {c['at_most']:g})" for c in missed if c["value"]
    )
    terms = {term for start, term in PENALTIES.items() for check in missed if check["name"].startswith(start)}
    heavier = outcome.times({f"task.rewards.{term}.weight": 2 for term in sorted(terms)})
    lacking = [term for term in sorted(terms) if f"task.rewards.{term}.weight" not in heavier]
    add = f" Add the reward terms that it lacks: {', '.join(lacking)}." if lacking else ""
    but = "does its task, but " * (outcome.card["verdict"] == "straining")
    return [f"It {but}asks too much of real servos: {figures}.{outcome.trying(heavier)}{add}"]


def _more_steps(outcome: Outcome, run: RunFolder) -> list[str]:
    costs, steps = outcome.curve("eval/cost"), int(outcome.latest("step"))
    recent = max(1, len(costs) // 3)
    if len(costs) < 3:
        reason = f"It trained for only {steps:,} steps."
    elif costs[-recent:].min() < GAINING * costs[:-recent].min():
        fell = f"from {costs[:-recent].min():.3g} to {costs.min():.3g}"
        reason = f"It was still improving: in the last third of the run its cost fell {fell}."
    elif outcome.curve("eval/passed").any():
        reason = "More steps usually widen the margin."
    else:
        return []
    more = max(2 * steps, round(outcome.robot.scaled(30_000_000, "ticks")))
    return [f"{reason} Go on with `sim2real train {shlex.quote(f'resume={run.path}')} max_steps={more}`."]


def _missed(outcome: Outcome) -> str:
    """For a task that has no diagnosis of its own, or none that fits."""
    names = ", ".join(f"'{check['name']}'" for check in outcome.card["checks"] if not check["passed"])
    seed = outcome.trying({"seed": (outcome.setting("seed") or 0) + 1})
    return (
        f"It missed {names}. `sim2real audit` shows whether the rewards favour doing nothing, and seeds differ.{seed}"
    )
