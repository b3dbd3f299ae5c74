"""Start a simulated robot on a pseudo-terminal, to rehearse `drive` on."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="any policy for the robot: it names the model and the servos")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="such as randomization.vin_range=[6.8,6.8]")
    parser.add_argument("--config-dir", type=Path, metavar="DIR", help="a folder of your own configs, by group")
    parser.add_argument("--bus", type=Path, metavar="FILE", help="how it is wired; default: the policy's, or a draft")
    parser.add_argument("--on-stand", action="store_true", help="it stays in the air, for `drive --routine`")
    parser.add_argument(
        "--fault",
        action="append",
        default=[],
        metavar="NAME[@SECONDS]",
        help="drop, corrupt, silent, twin, overload, stall, hot, brownout, battery, imu, push or unplug: from the "
        "start, or this long after the policy starts",
    )


def run(args: argparse.Namespace) -> int:
    from sim2real.deploy.draft import draft_map
    from sim2real.deploy.hardware.busmap import BusMap, NoBusMap
    from sim2real.deploy.virtual.robot import Fault, VirtualRobot, half_crouch, with_trained_limits
    from sim2real.deploy.virtual.terminal import Terminal
    from sim2real.errors import InputError
    from sim2real.evaluate.body import body_of
    from sim2real.experiments.conditions import as_run, conditions_for, say_conditions
    from sim2real.physics import Simulation
    from sim2real.physics.harness import Stand
    from sim2real.runtime import Policy

    policy = Policy.load(args.policy)
    faults = [Fault.parse(text) for text in args.fault]
    c = conditions_for(policy, args.overrides, args.config_dir)
    policy = as_run(policy, c)
    try:
        bus_map = BusMap.for_policy(policy, args.bus)
    except NoBusMap:
        bus_map = draft_map(c.checked_robot(), c.actuator, policy)
    if c.randomization.daemon_share:
        raise InputError("randomization.daemon_share would do nothing here. Use `sim2real drive --chain daemon`.")
    stand = Stand(lift=0.0, hang_s=None) if args.on_stand else None
    sim = Simulation(c.checked_robot(), c.actuator, c.randomization, 1, c.physics, seed=c.seed, harness=stand)
    sim.step()  # The first step compiles, and a client would not wait for that.
    wiring, body = with_trained_limits(bus_map, policy), body_of(sim.robot, c.actuator)
    robot = VirtualRobot(sim, wiring, faults, half_crouch(sim.robot), body, args.on_stand)
    with Terminal(robot) as terminal, TemporaryDirectory() as folder:
        say_conditions(c, policy)
        options = "--port"
        if terminal.imu_port or not bus_map.calibrated:
            terminal.client_map(bus_map).save(path := Path(folder, "bus.json"))
            options = f"--bus {path} --port"
        print(f"The virtual robot is on {terminal.port}. Give that to `sim2real drive {options}`.", flush=True)
        terminal.serve()
    print("It is unplugged.")
    return 0
