"""How long the moves last, here and in the manifests for an onboard daemon."""

from sim2real.interface import Role

SIT_SECONDS = 2.0  # for the seat to settle
RISE_SECONDS = 3.0  # The daemon's default of 1 s would hand a half-risen robot to the walker.
PICK_END_PHASE = 0.7  # at which the daemon hands back


def move_seconds(role: Role) -> float:
    """From the start of a rise, a ground pick or a skill until it hands back."""
    if role.duration_s is None:
        return RISE_SECONDS
    return round(role.duration_s * (PICK_END_PHASE if role.slot == "ground_pick" else 1.0), 9)
