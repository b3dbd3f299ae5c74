"""Writes into a policy's file all that it is judged with, so that a robot runs it in the same way."""

import onnx

from sim2real.errors import InputError
from sim2real.evaluate import EvalConfig
from sim2real.evaluate.body import body_of
from sim2real.evaluate.foreign import on_robot
from sim2real.evaluate.simulated import passive_joints
from sim2real.interface.described import NORMALIZATION_KEY
from sim2real.interface.limits import LIMITS_KEY
from sim2real.runtime import Policy
from sim2real.runtime.graph import limit_actions, limits_inside


def completed(policy: Policy, conditions: EvalConfig, for_daemon: bool) -> Policy:
    """The policy as a file that needs no robot's model. Its graph changes only to give the daemon the joints' limits.

    Another trainer's file gets its setup and its role. If the role was open, its scorecard shows whether it walks.
    """
    robot = conditions.checked_robot()
    policy = on_robot(policy, robot)
    if not policy.foreign and policy.body and LIMITS_KEY in policy.metadata and not for_daemon:
        return policy
    assert policy.interface.limits
    added = policy.interface.limits.metadata() | (policy.body or body_of(robot, conditions.actuator)).metadata()
    if policy.adapter:
        if passive := passive_joints(policy.interface):
            raise InputError(
                f"{policy.name} observes {', '.join(passive)}, which no servo measures, so no robot can run it. "
                "Train it on the joints that have servos."
            )
        added |= {"role": policy.interface.role.slot, NORMALIZATION_KEY: "inside"} | policy.adapter.setup.metadata()
    model = onnx.load_from_string(policy.content)
    own = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, own | dict(policy.metadata) | added)
    if for_daemon and not limits_inside(model):
        limit_actions(model, policy.interface)
    written = Policy(model.SerializeToString(), policy.name)
    written = written.set_up(policy.host) if policy.host else written
    written.notes = policy.notes
    return written
