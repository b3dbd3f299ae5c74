"""Why a walker failed its scorecard, and the settings that bear on each cause."""

from collections.abc import Iterator

import numpy as np

from sim2real.evaluate.diagnosis import Outcome

from .scorecard import MIN_REACH, MIN_SWING, TRIALS

SATURATED = 0.25  # of the time at full duty, over all servos
OUTWEIGHED = 4.0  # A factor on the penalty for heat, past which more of it only stops the walk.
AXES = (("backwards", "forwards"), ("to the right", "to the left"), ("turning right", "turning left"))


def diagnose_walk(run: Outcome) -> Iterator[str]:
    """The cause that comes first in learning to walk comes first. One that explains all the others comes alone."""

    def heavier(**factors: float) -> str:
        return run.trying(run.times({f"task.rewards.{term}.weight": factor for term, factor in factors.items()}))

    if run.card["verdict"] == "falling":
        yield _falling(run)
        return
    if _too_hot_to_follow(run):
        yield (
            "Its servos cannot follow these commands within their limits on current: the more that was penalised, the "
            "less it walked. Train anew with `task.pace=stroll` added, which asks for slower steps and speeds. If its "
            "knees are bent by more than 0.6 rad at home, straighten them in the profile's `home` too."
        )
        return
    if run.card["verdict"] in ("standing", "marching"):
        does = "stands still" if run.card["verdict"] == "standing" else "steps on the spot"
        bolder = {"algorithm.init_std": 1.3, "task.rewards.progress.weight": 2, "task.rewards.flight_time.weight": 1.5}
        yield f"It {does} when asked to move: it has not found steps that pay.{run.trying(run.times(bolder))}"
        return
    if run.missed("falls"):
        harder = run.trying(run.times({"task.fall_penalty": 2}))
        yield f"It walks, but fell in {run.figure('falls'):.0f} trials, most often {_where_it_falls(run)}.{harder}"
    rows = run.card.get("commands", ())  # A plug-in's scorecard may lack them.
    swings = [row["swing_mm"] for row in rows if any(row["command"]) and row["falls"] < TRIALS]
    if (swing := min(swings, default=np.inf)) < 1000 * run.robot.scaled(MIN_SWING, "m"):
        higher = heavier(swing_height=2, flight_time=1.5, foot_slip=2)
        yield f"It drags a foot, which lifts only {swing:.1f} mm.{higher}"
    if run.missed("least share of a command reached"):
        yield _short_of_a_command(run)
    elif run.missed("planar error"):
        error = run.figure("planar_error_m_s")
        yield f"Its speed is off by {error:.3f} m/s on average.{heavier(planar_precision=2)}"
    if run.missed("feet down when standing"):
        share = run.figure("stance_share")
        yield f"Asked to stand, it has all feet down only {share:.0%} of the time.{heavier(standing=2, idle_steps=2)}"
    if run.missed("yaw-rate error") or run.missed("drift when going straight"):
        error, drift = run.figure("yaw_rate_error_rad_s"), run.figure("drift_rad_s")
        yield (
            f"Its yaw rate is off by {error:.3f} rad/s on average, and it veers by up to {drift:.3f} rad/s when going "
            f"straight.{heavier(yaw_tracking=1.5, yaw_precision=2)}"
        )


def _too_hot_to_follow(run: Outcome) -> bool:
    """For a run that has not already been slowed."""
    top = (run.setting("task.commands.vx_range") or (0, 0))[1]
    raised = run.curve("weight_factor/heating").max(initial=1.0) >= OUTWEIGHED
    return bool(raised and not run.curve("eval/passed").any() and top >= run.robot.scaled(0.3, "m/s"))


def _falling(run: Outcome) -> str:
    fell, duty = f"It fell in {run.figure('falls'):.0f} trials", run.figure("full_duty_share")
    if run.latest("task/difficulty") > 0:
        gentler = run.trying(run.times({"task.fall_penalty": 2, "task.curriculum.steps": 2}))
        return f"{fell}, most often {_where_it_falls(run)}, though it had begun to walk in training.{gentler}"
    load = f" Its servos are at full duty {duty:.0%} of the time." if duty > SATURATED else ""
    return (
        f"{fell}, and never walked well enough for training to grow harder.{load} Actions that are too large for stiff "
        "servos do that, and so does a home pose that tips, which `sim2real check` shows."
        + run.trying(run.times({"task.action_scale": 0.6}))
    )


def _where_it_falls(run: Outcome) -> str:
    falls: dict[tuple[float, ...], int] = {}
    for row in run.card["commands"]:
        falls[tuple(row["command"])] = falls.get(tuple(row["command"]), 0) + row["falls"]
    vx, vy, yaw_rate = command = max(falls, key=falls.__getitem__)
    return f"at {vx:.2g} m/s forwards, {vy:.2g} m/s left and {yaw_rate:.2g} rad/s" if any(command) else "when standing"


def _short_of_a_command(run: Outcome) -> str:
    asked, achieved = (np.array([row[key] for row in run.card["commands"]], float) for key in ("command", "achieved"))
    shares = np.divide(np.nan_to_num(achieved), asked, out=np.full(asked.shape, np.inf), where=asked != 0)
    row, axis = np.unravel_index(shares.argmin(), shares.shape)
    way, unit = AXES[axis][int(asked[row, axis] > 0)], "rad/s" if axis == 2 else "m/s"
    reached = shares[row, axis] * abs(asked[row, axis])
    short = f"Asked for {abs(asked[row, axis]):.2g} {unit} {way}, it reaches {reached:.2g}."
    duty = run.figure("full_duty_share")
    if axis == 0 and asked[row, 0] == asked[:, 0].max() and shares[row, 0] > MIN_REACH / 2 and duty > SATURATED / 2:
        top = run.trying({"task.commands.vx_range.1": float(f"{reached:.2g}")})
        return (
            f"{short} Its servos are at full duty {duty:.0%} of the time, so they may be too slow or weak for more. "
            f"It needs stronger ones or a higher voltage, or else a lower top speed, at which it is then judged.{top}"
        )
    kind = "turn" if axis == 2 else "sideways" if axis == 1 else "straight"
    term = "yaw_tracking" if axis == 2 else "progress"
    factors = {f"task.rewards.{term}.weight": 2.0} | ({f"task.rewards.{term}.width": 1.5} if axis == 2 else {})
    shares_of = {
        name: run.setting(f"task.commands.{name}_share") or 0 for name in ("stand", "turn", "straight", "sideways")
    }
    more = {f"task.commands.{kind}_share": round(shares_of[kind] + (1 - sum(shares_of.values())) / 3, 2)}
    return short + run.trying(run.times(factors) | more)
