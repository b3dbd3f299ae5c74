"""Hand a constraint's force to another body, and let go when the state says so.

Two equal poles move in a plane and are not connected. The first hangs from a pin, and a drive swings it. The second
has no pin: it receives the pin's reaction at its own top, and the drive's torque, so it swings in step with the first.
When its angle passes one radian the hand-over ends, and it flies on with the momentum that it had.
"""

import argparse
from pathlib import Path

import mujoco
import numpy as np

from sim2real.physics.constraints import Constraint, Release

TARGET_SPEED = 5.0  # [rad/s]
DRIVE_GAIN = 2.0  # [N m s/rad]
RELEASE_ANGLE = 1.0  # [rad]
SECONDS = 0.8

POLE = """
<body name="{0}" pos="0 {1} -0.5">
  <joint type="slide" axis="1 0 0"/> <joint type="slide" axis="0 0 1"/> <joint name="{0}" axis="0 -1 0"/>
  <geom type="cylinder" size="0.02 0.5" mass="1" contype="0" conaffinity="0"/>
  <site name="{0}_top" pos="0 0 0.5"/>
</body>
"""
MODEL = f"""
<mujoco>
  <option timestep="0.001" integrator="RK4"/>
  <worldbody>{POLE.format("first", 0)}{POLE.format("second", 0.3)}</worldbody>
  <equality><connect name="pin" body1="first" anchor="0 0 0.5"/></equality>
</mujoco>
"""


def simulate() -> dict[str, np.ndarray]:
    """Each step's record. `qpos` and `qvel` are (steps, pole, 3): the centre's x and z, and the angle."""
    model = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    first, second = data.joint("first"), data.joint("second")
    pin = Constraint(model, "equality", "pin")
    release = Release(lambda data: data.joint("second").qpos[0] > RELEASE_ANGLE)

    records = []
    while data.time < SECONDS:
        torque = DRIVE_GAIN * (TARGET_SPEED - first.qvel[0])
        data.qfrc_applied = 0.0
        first.qfrc_applied = torque
        mujoco.mj_forward(model, data)  # The pin's force at this state, under this torque.
        released = release.update(data)
        if not released:
            second.qfrc_applied = torque
            data.qfrc_applied += pin.handed_to(data, "second_top")
        state = {name: getattr(data, name).reshape(2, 3).copy() for name in ("qpos", "qvel")}
        records.append({"time": data.time, "released": released, "pin_force": pin.wrench(data).force, **state})
        mujoco.mj_step(model, data)
    return {name: np.array([record[name] for record in records]) for name in records[0]}


def plot(run: dict[str, np.ndarray], file: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise SystemExit("The plot needs Matplotlib. Install it with: pip install matplotlib") from None

    figure = Figure(figsize=(13, 4), layout="constrained")
    scene, angles, forces, momenta = figure.subplots(1, 4)
    time = run["time"]
    for pole, (label, style) in enumerate([("first, pinned", "C0-"), ("second", "C1--")]):
        for x, z, angle in run["qpos"][::80, pole]:
            ends = np.array([-0.5, 0.5])
            scene.plot(x + ends * np.sin(angle), z - 0.5 - ends * np.cos(angle), style)
        angles.plot(time, run["qpos"][:, pole, 2], style, label=label)
    forces.plot(time, run["pin_force"][:, 0], "C2", label="along x")
    forces.plot(time, run["pin_force"][:, 2], "C3", label="along z")
    momenta.plot(time, run["qvel"][:, 1, 0], "C2", label="along x")
    momenta.plot(time, run["qvel"][:, 1, 1], "C3", label="along z")

    scene.set(title="The poles, every 80 ms", xlabel="x [m]", ylabel="z [m]", aspect="equal")
    angles.set(title="Angle", ylabel="rad")
    forces.set(title="The pin's force on the first pole", ylabel="N")
    momenta.set(title="The second pole's momentum", ylabel="kg m/s")
    for axes in (angles, forces, momenta):
        axes.axvline(time[run["released"]][0], color="grey", linestyle=":", label="release")
        axes.set_xlabel("time [s]")
        axes.legend()
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("two_poles.png"), help="the plot's file")
    args = parser.parse_args()

    run = simulate()
    flight = run["released"]
    time, velocity = run["time"][flight], run["qvel"][flight, 1]
    gap = np.abs(np.diff(run["qpos"][~flight], axis=1)).max(axis=(0, 1))
    drift = np.ptp(velocity + np.outer(time, (0, 9.81, 0)), axis=0).max()
    plot(run, args.out)
    print(f"Released at {time[0]:.3f} s.")
    print(f"Until then the poles were at most {1e3 * gap[:2].max():.2f} mm and {1e3 * gap[2]:.2f} mrad apart.")
    print(f"In flight, gravity aside, its velocity and spin changed by {drift:.0e} (m/s, rad/s).")
    print(f"Wrote {args.out}.")


if __name__ == "__main__":
    main()
