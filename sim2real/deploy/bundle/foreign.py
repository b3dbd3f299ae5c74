"""Writes how another trainer's policy was set up into its file, so that `drive` runs it as it was judged."""

import onnx

from sim2real.errors import InputError
from sim2real.evaluate.simulated import passive_joints
from sim2real.runtime import Policy


def with_setup(policy: Policy) -> Policy:
    """A policy that `on_robot` has set up, as a file that needs no robot's model. Its graph stays as it is."""
    assert policy.adapter
    assert policy.host
    if passive := passive_joints(policy.interface):
        raise InputError(
            f"{policy.name} observes {', '.join(passive)}, which no servo measures, so no robot can run it. "
            "Train it on the joints that have servos."
        )
    model = onnx.load_from_string(policy.content)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    onnx.helper.set_model_props(model, metadata | policy.adapter.setup.metadata())
    written = Policy(model.SerializeToString(), policy.name).set_up(policy.host)
    written.notes = policy.notes
    return written
