"""Vets a task's reward before any training: what doing nothing earns, and whether that wins."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

import torch

from sim2real.env import TaskConfig
from sim2real.errors import InputError
from sim2real.learn.audit.behaviours import Behaviour, Flailing, Following, Lying, Standing
from sim2real.learn.audit.returns import Earnings, Rehearsal, earnings
from sim2real.learn.config import TrainConfig
from sim2real.learn.teacher import check_policy
from sim2real.messages import say
from sim2real.runtime import Policy

AUDIT_VERSION = 1
DIFFICULTIES = (0.0, 1.0)
MOST_ROBOTS = 128
LONGEST = 10.0  # [s]
NEARLY = 0.9  # To earn this share of what another does is to earn as much: the rest drowns in the noise of training.
IDLE = ("standing", "lying", "flailing")


def audit(config: TrainConfig, policy: Policy | None = None) -> dict[str, Any]:
    """Each behaviour's `Earnings` at both ends of the curriculum, and the warnings, as plain data."""
    gamma = config.algorithm.gamma
    if gamma == 1:
        raise InputError("With algorithm.gamma=1, a robot that never falls has no finite return. Set it below 1.")
    config = config.model_copy(update={"num_envs": min(config.num_envs, MOST_ROBOTS)})
    robot = config.checked_robot()
    if policy:
        policy = check_policy(policy, robot, config.task)
        for note in policy.notes:
            say(note)

    c = config
    torch.set_num_threads(1)
    sim = c.simulation(robot)
    env = Rehearsal(sim, c.task, c.seed)
    start, ticks = env.state_dict(), max(1, min(env.max_episode_length, robot.ticks(robot.scaled(LONGEST, "s"))))
    behaviours: dict[str, Callable[[], Behaviour]] = {
        "standing": lambda: Standing(env),
        "lying": lambda: Lying(env),
        "flailing": lambda: Flailing(env, c.algorithm, c.seed),
    }
    if policy:
        behaviours["policy"] = lambda: Following(env, policy)

    levels, warnings = [], []
    for difficulty in DIFFICULTIES:
        earned = {}
        for name, behaviour in behaviours.items():
            env.load_state_dict(start)
            sim.difficulty = difficulty
            earned[name] = earnings(env, behaviour(), ticks, gamma)
        weights = _weights(c.task, difficulty)
        levels.append(
            {
                "difficulty": difficulty,
                "weights": weights,
                "fall_penalty": c.task.fall_penalty * difficulty,
                "behaviours": {name: asdict(each) for name, each in earned.items()},
            }
        )
        # A run explores from scratch only at difficulty 0, and only if it begins from no other policy.
        found = warnings_for(earned, weights, from_scratch=difficulty == 0 and not c.init_from)
        warnings += [{"kind": kind, "difficulty": difficulty, "message": message} for kind, message in found]
    return {
        "format_version": AUDIT_VERSION,
        "task": c.task.name,
        "policy": policy.name if policy else None,
        "robots": c.num_envs,
        "seconds": ticks * env.dt,
        "gamma": gamma,
        "passed": not warnings,
        "levels": levels,
        "warnings": warnings,
    }


def _weights(task: TaskConfig, difficulty: float) -> dict[str, float]:
    return {name: term.at(difficulty) for name, term in task.rewards.items() if term}


def warnings_for(
    earned: Mapping[str, Earnings], weights: Mapping[str, float], from_scratch: bool
) -> Iterator[tuple[str, str]]:
    """The kind and the message of each fault of a reward that shows in what the behaviours earned at one difficulty."""
    standing, lying, policy = earned["standing"], earned["lying"], earned.get("policy")
    if faulty := [name for name, each in earned.items() if each.faults]:
        yield (
            "not_finite",
            f"Episodes ended on numbers that are not finite ({', '.join(faulty)}). "
            "Look for a term that divides by zero, or takes the root or logarithm of a negative number.",
        )
    if _as_much(lying, standing):
        remedy = "Pay for being upright" + (", or raise fall_penalty" if lying.falls_per_second else ", or end falls")
        yield "lying_wins", f"Lying {_against(lying, 'standing', standing)} {remedy}."
    if policy:
        best = max(IDLE, key=lambda name: earned[name].value)
        if _as_much(earned[best], policy):
            yield (
                "policy_gains_nothing",
                f"{best.capitalize()} {_against(earned[best], 'the policy', policy)} "
                "If the policy does the task, pay more for that and less for the rest.",
            )
    elif (ceiling := _ceiling(earned, weights)) and standing.reward >= NEARLY * ceiling:
        yield (
            "standing_wins",
            f"Standing earns {standing.reward:.3g} per second, and the positive weights sum to {ceiling:.3g}: "
            "terms that end at 1 leave little to learn for. Narrow the task's own terms, or raise their weights.",
        )
    for name, who in (("flailing", "an untrained policy"), ("policy", "the policy")):
        each = earned.get(name) if from_scratch or name == "policy" else None
        if each and each.floored_share >= NEARLY:
            worst = min(each.terms, key=each.terms.__getitem__, default=None)
            remedy = f"Weaken '{worst}'" if worst and each.terms[worst] < 0 else "Add a term that pays from the start"
            yield (
                "floor_hides_slope",
                f"The floor at zero hides every term in {each.floored_share:.0%} of the steps of {who}, "
                f"so they have no slope to learn from. {remedy}.",
            )


def _as_much(idle: Earnings, other: Earnings) -> bool:
    return idle.value >= other.value - (1 - NEARLY) * abs(other.value)


def _against(idle: Earnings, name: str, other: Earnings) -> str:
    """The rest of a sentence about `idle`, with the term that favours it most."""
    gains = {term: value - other.terms[term] for term, value in idle.terms.items()}
    term = max(gains, key=gains.__getitem__, default=None)
    cause = f", and most of its gain is in '{term}'" if term and idle.value > other.value and gains[term] > 0 else ""
    return f"has a return of {idle.value:.3g} against {other.value:.3g} for {name}{cause}."


def _ceiling(earned: Mapping[str, Earnings], weights: Mapping[str, float]) -> float | None:
    """The most that can be earned per second if terms lie within 0 and 1; None if one is seen to earn more."""
    most = {name: max(weight, 0.0) for name, weight in weights.items()}
    holds = all(value <= most[name] * 1.001 for each in earned.values() for name, value in each.terms.items())
    return sum(most.values()) if holds else None
