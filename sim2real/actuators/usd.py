"""Actuators declared in USD, as `NewtonActuator` prims with applied schemas. Angles are in radians."""

import math
from pathlib import Path
from typing import Any

from pydantic.alias_generators import to_camel

from sim2real.actuators.clamps import DcMotorClamp, MaxEffortClamp, PositionTableClamp
from sim2real.actuators.drives import PdDrive, PidDrive
from sim2real.actuators.law import Clamp, Composition, Drive
from sim2real.actuators.neural.drive import NeuralDrive
from sim2real.actuators.part import UNLIMITED
from sim2real.errors import InputError, unknown
from sim2real.files import MEGABYTE, read_bytes, user_path
from sim2real.registry import Registry

FILE_LIMIT = 512 * MEGABYTE
PREFIX = "newton:"
JOINT_TYPES = ("PhysicsRevoluteJoint", "PhysicsPrismaticJoint")

USD_SCHEMAS = Registry("actuator schema")  # Each names a drive or a clamp; its fields are attributes, in camelCase.
for _schema, _part in {
    "NewtonPDControlAPI": PdDrive,
    "NewtonPIDControlAPI": PidDrive,
    "NewtonNeuralControlAPI": NeuralDrive,
    "NewtonMaxEffortClampingAPI": MaxEffortClamp,
    "NewtonDCMotorClampingAPI": DcMotorClamp,
    "NewtonEffortSpeedClampingAPI": DcMotorClamp,
    "NewtonPositionBasedClampingAPI": PositionTableClamp,
}.items():
    USD_SCHEMAS.register(_part, _schema)

_DELAY = "NewtonActuatorDelayAPI"
_MARKERS = ("NewtonActuatorControlBaseAPI", "NewtonActuatorClampingBaseAPI")  # They have no attributes.
_ALIASES = {"bias": "const_effort", "model_path": "network"}
_RATES = (
    "newton:timeStepsPerSecond",
    "physxScene:timeStepsPerSecond",
)  # of a PhysicsScene; the first that is set counts
_DEFAULTS: dict[type, dict[str, float]] = {  # Newton's, where ours has none
    PdDrive: {"kp": 0.0},
    PidDrive: {"kp": 0.0, "ki": 0.0},
    MaxEffortClamp: {"max_effort": UNLIMITED},
}


def read_usd(path: str | Path) -> dict[str, Composition]:
    """The actuators of a USD file, by the name of the joint prim that each drives.

    If the stage sets its physics rate, delays and networks keep the length of its steps.
    """
    try:
        from pxr import Tf, Usd
    except ImportError:
        raise InputError('Reading USD needs usd-core. Run `pip install ".[usd]"` in a clone.') from None

    path = user_path(path)
    read_bytes(path, FILE_LIMIT)
    try:
        stage = Usd.Stage.Open(str(path))
    except Tf.ErrorException as error:
        cause = " ".join(error.args[0].commentary.split())[:300]
        raise InputError(f"{path} is not a valid USD file ({cause}). Mend it or restore a whole copy.") from None
    if errors := stage.GetCompositionErrors():
        raise InputError(f"{path} is not whole: {' '.join(str(errors[0]).split())} Restore what it refers to.")

    found, rate = {}, _rate(stage, path)
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        if prim.GetTypeName() == "NewtonActuator":
            try:
                joint = _target(prim)
                if joint in found:
                    raise InputError(f"a joint named '{joint}' already has an actuator. Keep one.")
                found[joint] = _composition(prim, rate)
            except InputError as error:
                raise InputError(f"{path}: {prim.GetPath()}: {error}") from None
    if not found:
        raise InputError(f"{path} has no NewtonActuator prim. Check that it is the right file.")
    return found


def _rate(stage: Any, path: Path) -> float | None:
    """The steps per second of the stage's physics scenes, if they say."""
    scenes = [prim for prim in stage.Traverse() if prim.GetTypeName() == "PhysicsScene"]
    for name in _RATES:
        rates = [scene.GetAttribute(name).Get() for scene in scenes if scene.GetAttribute(name).HasAuthoredValue()]
        if not all(isinstance(rate, int | float) and 0 < rate < math.inf and rate == rates[0] for rate in rates):
            raise InputError(f"{path}: {name} is {' and '.join(map(str, rates))}. Set it to one positive number.")
        if rates:
            return float(rates[0])
    return None


def _target(prim: Any) -> str:
    relationship = prim.GetRelationship(f"{PREFIX}targets")
    targets = [prim.GetStage().GetPrimAtPath(path) for path in (relationship.GetTargets() if relationship else ())]
    if len(targets) != 1 or not targets[0] or targets[0].GetTypeName() not in JOINT_TYPES:
        raise InputError(f"{PREFIX}targets must name one {' or '.join(JOINT_TYPES)} of the stage.")
    return str(targets[0].GetName())


def _composition(prim: Any, rate: float | None) -> Composition:
    # Without Newton's USD plug-in, `GetAppliedSchemas` would leave its schemas out.
    schemas = [name for name in prim.GetPrimTypeInfo().GetAppliedAPISchemas() if name not in _MARKERS]
    kinds = {name: USD_SCHEMAS[name] for name in schemas if name != _DELAY}
    known = {field for kind in kinds.values() for field in kind.model_fields}
    known |= {"delay_steps"} if _DELAY in schemas else set()

    names = {name: field for name, field in _ALIASES.items() if field in known} | {field: field for field in known}
    names = {PREFIX + to_camel(name): field for name, field in names.items()}

    values = {}
    for attribute in prim.GetAuthoredAttributes():
        name = attribute.GetName()
        if name.startswith(PREFIX) and attribute.HasAuthoredValue():
            field = name.removeprefix(PREFIX) if name.removeprefix(PREFIX) in known else names.get(name)
            if field is None:
                raise unknown("attribute for its schemas", name, names)
            values[field] = _plain(attribute.Get())

    parts = [
        kind.parse(_DEFAULTS.get(kind, {}) | {key: values[key] for key in kind.model_fields if key in values}, name)
        for name, kind in kinds.items()
    ]
    drives = [part for part in parts if isinstance(part, Drive)]
    if len(drives) != 1:
        raise InputError(f"it has {len(drives)} drive schemas. Apply one, such as NewtonPDControlAPI.")
    clamps = [part for part in parts if isinstance(part, Clamp)]
    lag = values.get("delay_steps", int(_DELAY in schemas))
    read = Composition.parse({"drive": drives[0], "clamps": clamps, "delay_steps": lag})
    if rate is None:
        return read
    timed = {"drive": read.drive.assuming_step(1 / rate), "clamps": clamps, "delay_s": read.delay_steps / rate}
    return Composition.parse(timed)


def _plain(value: Any) -> Any:
    if hasattr(value, "resolvedPath"):
        return value.resolvedPath or value.path
    if hasattr(value, "__len__") and not isinstance(value, str):
        return [_plain(item) for item in value]
    return UNLIMITED if value == math.inf else value
