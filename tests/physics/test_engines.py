"""One config gives the same physics on every engine."""

import mujoco
import numpy as np
import pytest
from engine_cases import ENGINES, EVERYONE, flail, setup, simulation

from sim2real.errors import InputError
from sim2real.evaluate import Bench, EvalConfig
from sim2real.evaluate.scorecard import as_trained
from sim2real.physics import PhysicsConfig, Simulation
from sim2real.physics.engines.mujoco.exchange import with_sensors
from sim2real.robot import Robot
from sim2real.robot.scenery import Ball
from sim2real.runtime import Policy

MUJOCOS = ENGINES[1:]


def test_the_engines_agree_after_one_step_from_the_same_states_and_draws():
    sims = {engine: simulation(engine, 20, threads=2) for engine in ENGINES}
    steps = [sim.batch.program([*sim.actuators.stages, *sim.engine.step(True)]) for sim in sims.values()]
    reference, rng = sims["mujoco"], np.random.default_rng(0)
    servos, compared, down = reference.robot.dof_index, 0, 0
    assert reference.model.nv == 34
    for k in range(160):
        if k % 20 == 0:
            flail(reference, rng, 0.15 if k < 100 else 1.0)
        for sim in (sims["aba"], sims["mujoco_warp"]):
            for name in sim.batch.fields.keys() & reference.batch.fields.keys():
                sim.batch.fields[name].write(EVERYONE, reference.batch.fields[name].numpy())
        for step in steps:
            step()
        apart = reference.arrays.self_contacts.numpy() == 0  # MuJoCo Warp takes other points between boxes.
        compared += apart.sum()
        down += (reference.arrays.touch.numpy()[:, reference.robot.base_body] > 0).sum()
        np.testing.assert_array_equal(*(s.arrays.self_contacts.numpy() for s in (sims["aba"], reference)))
        for sim, alone in ((sims["aba"], EVERYONE), (sims["mujoco_warp"], apart)):
            for name, tolerance in {"qpos": 1e-5, "qvel": 1e-3, "site_pos_w": 1e-5, "site_vel_w": 1e-5}.items():
                ours, theirs = (getattr(s.arrays, name).numpy()[alone] for s in (sim, reference))
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=f"{sim.engine_name} {name}")
            ours, theirs = (s.arrays.external.numpy()[alone][:, servos] for s in (sim, reference))
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-3, err_msg=sim.engine_name)
            ours, theirs = (s.arrays.touch.numpy()[alone] for s in (sim, reference))
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-2, err_msg=sim.engine_name)
    assert 2500 < compared < 3200 and down > 0, "the states must include fallen robots, and self-contacts"
    assert not any(sim.arrays.unsolved.numpy().any() for sim in sims.values())


def test_the_shipped_policy_walks_at_the_same_speeds_on_every_engine():
    policy = Policy.load("velocity")
    commands = np.array([(0.2, 0, 0), (0.4, 0, 0), (-0.15, 0, 0), (0, 0, 1.0)])
    twist, speeds = np.repeat(commands, 4, axis=0), {}
    for engine in ENGINES:
        bench = Bench(EvalConfig.parse(as_trained(policy).plain() | {"physics": {"engine": engine}}))
        trace = bench.run(policy, lambda _: {"twist": twist}, np.arange(16) % 2, 4.0)
        speeds[engine] = trace.twist[50:].mean(axis=0).reshape(4, 4, 3).mean(axis=1)[commands != 0]
        assert bench.unsolved_steps == 0
    assert (speeds["mujoco"] / commands[commands != 0] > 0.5).all()
    for engine in ("aba", "mujoco_warp"):
        np.testing.assert_allclose(speeds[engine], speeds["mujoco"], rtol=0.1, err_msg=engine)


def compiled_with_its_draws(sim, e):
    """A model that MuJoCo's compiler has derived from scratch."""
    spec, a = sim.robot.spec.copy(), sim.arrays
    spec.compile()
    spec.compiler.degree = False
    for body in spec.bodies[1:]:
        body.mass, body.explicitinertial = a.body_mass.numpy()[e, body.id], True
        body.ipos, body.inertia = (f.numpy()[e].reshape(-1, 3)[body.id] for f in (a.body_ipos, a.body_inertia))
        body.iquat, body.fullinertia = sim.model.body_iquat[body.id], [np.nan] * 6
    for joint in spec.joints[1:]:
        joint.armature = a.dof_armature.numpy()[e, sim.model.jnt_dofadr[joint.id]]
        joint.range = a.jnt_range.numpy()[e].reshape(-1, 2)[joint.id]
    for geom in spec.geoms:
        geom.friction[0] = a.geom_friction.numpy()[e, geom.id]
    return with_sensors(spec, sim.model, sim.robot.base_body)


@pytest.mark.parametrize("engine", MUJOCOS)
def test_each_environment_matches_mujoco_compiled_with_its_own_draws(engine):
    sim, rng = simulation(engine, 4), np.random.default_rng(1)
    sim.reset(np.array([1, 3]))
    actuate, advance = sim.batch.program(sim.actuators.stages), sim.batch.program(sim.engine.step(True))
    models, a = [compiled_with_its_draws(sim, e) for e in range(4)], sim.arrays
    assert len({model.body_invweight0[1, 0] for model in models}) == 4
    flail(sim, rng)
    for _ in range(40):
        actuate()
        expected = []
        for e, model in enumerate(models):
            data = mujoco.MjData(model)
            model.dof_frictionloss[:], model.dof_damping[:] = a.friction.numpy()[e], a.damping.numpy()[e]
            data.qpos, data.qvel, data.qfrc_applied = (field.numpy()[e] for field in (a.qpos, a.qvel, a.effort))
            mujoco.mj_step(model, data)
            rubbing = data.efc_type == mujoco.mjtConstraint.mjCNSTR_FRICTION_DOF.value
            external = data.qfrc_constraint - data.qfrc_bias
            external[data.efc_id[rubbing]] -= data.efc_force[rubbing]
            expected.append((data.qvel.copy(), external))
        advance()
        speeds, torques = np.stack(expected, axis=1)
        np.testing.assert_allclose(a.qvel.numpy(), speeds, rtol=0, atol=1e-3)
        np.testing.assert_allclose(a.external.numpy()[:, 6:], torques[:, 6:], rtol=0, atol=1e-3)
    assert a.touch.numpy().any(axis=1).all()


@pytest.mark.parametrize("engine", MUJOCOS)
def test_a_failed_environment_is_marked_and_resets_without_touching_the_others(engine):
    sim = simulation(engine, 4)
    flail(sim, np.random.default_rng(0))
    for _ in range(3):
        sim.step()
    start = sim.state_dict()
    for _ in range(4):
        sim.step()
    undisturbed = sim.arrays.qpos.numpy().copy()

    sim.load_state_dict(start)
    sim.arrays.qvel.write(np.array([2]), np.nan)
    sim.step()
    assert np.isfinite(sim.arrays.qvel.numpy()).all(axis=1).tolist() == [True, True, False, True]
    sim.reset(np.array([2]))
    for _ in range(3):
        sim.step()
    np.testing.assert_array_equal(sim.arrays.qpos.numpy()[[0, 1, 3]], undisturbed[[0, 1, 3]])
    assert all(np.isfinite(field.numpy()).all() for field in sim.batch.fields.values())


def test_mujoco_warp_derives_constants_only_when_a_world_is_fresh():
    sim = simulation("mujoco_warp")
    refresh, weights = sim.batch.program(sim.engine.refresh()), sim.engine.model.dof_invweight0
    derived = weights.numpy().copy()
    for fresh in (0.0, 1.0, 0.0):
        weights.zero_()
        sim.arrays.fresh.write(np.array([5]), fresh)
        refresh()
        np.testing.assert_allclose(weights.numpy(), derived * fresh, rtol=1e-5)


def test_mujoco_warp_counts_the_steps_that_dropped_contacts():
    counts = {}
    for room in (1, None):
        sim = simulation("mujoco_warp", 4, max_contacts=room)
        sim.actuators.signals.command.write(EVERYONE, sim.robot.home)
        for _ in range(10):
            sim.step()
        counts[room] = sim.arrays.unsolved.numpy()
        np.testing.assert_array_equal(sim.arrays.dropped.numpy(), counts[room])
    assert (counts[1] > 10).all() and (counts[1] <= 40).all()
    assert not counts[None].any()


def test_every_engine_counts_contacts_within_the_robot():
    counts = []
    for engine in ENGINES:
        sim = simulation(engine, 2)
        qpos = np.repeat(sim.robot.home_qpos[None], 2, axis=0)
        qpos[:, 2] = 1.0
        for joint, angle in {"left_hip_roll": -0.38, "right_hip_roll": 0.38}.items():
            qpos[1, sim.model.joint(joint).qposadr[0]] = angle
        sim.reset(np.arange(2), qpos)
        sim.batch.program(sim.engine.step(True))()
        counts.append((sim.arrays.self_contacts.numpy() > 0).tolist())
    assert counts == [[False, True]] * 3


@pytest.mark.parametrize("engine", ENGINES)
def test_a_ball_is_not_ground_but_feels_it(engine):
    config, robot = setup("randomization=none")
    robot = robot.among(ball := Ball())
    sim = Simulation(robot, config.actuator, config.randomization, 2, PhysicsConfig(engine=engine))
    qpos = ball.place(np.repeat(robot.home_qpos[None], 2, axis=0))
    qpos[:, 2] = 1.0
    qpos[0, -7:-4] = (0.03, 0, 1.0)  # against the trunk, in the air
    qpos[1, -5] -= 1e-4
    sim.reset(np.arange(2), qpos)
    sim.batch.program(sim.engine.step(True))()
    assert abs(sim.arrays.qvel.numpy()[0, -4] + 9.81 * sim.model.opt.timestep) > 0.01  # It does not fall freely.
    assert not sim.arrays.touch.numpy()[0].any()
    assert np.flatnonzero(sim.arrays.touch.numpy()[1]).tolist() == [sim.model.body("ball").id]


@pytest.mark.parametrize("engine", MUJOCOS)
def test_scenery_in_a_body_of_its_own_is_ground_and_not_part_of_the_robot(tmp_path, engine):
    config, _ = setup("randomization=none")
    table = '<worldbody><body name="table"><body><geom type="box" size="0.5 0.5 0.1"/></body></body>'
    (tmp_path / "scene.xml").write_text(config.robot.file().read_text().replace("<worldbody>", table))
    robot = Robot(config.robot.model_copy(update={"path": str(tmp_path / "scene.xml")}), backlash=True)
    sim = Simulation(robot, config.actuator, config.randomization, 1, PhysicsConfig(engine=engine))
    qpos = robot.home_qpos.copy()
    qpos[2] = setup()[1].home_qpos[2] + 0.1
    sim.reset(np.arange(1), qpos[None])
    sim.actuators.signals.command.write(EVERYONE, robot.home)
    for _ in range(10):
        sim.step()
    weight = 9.81 * sim.model.body_subtreemass[robot.base_body]
    assert sim.arrays.touch.numpy()[0, robot.foot_bodies].sum() == pytest.approx(weight, rel=0.1)
    assert sim.arrays.qpos.numpy()[0, 2] > 0.2 and not sim.arrays.self_contacts.numpy().any()


def test_auto_suits_the_device():
    model = setup()[1].model
    assert PhysicsConfig().choose(model) == ("aba", "the fastest on a CPU")
    assert PhysicsConfig().choose(model, "cuda:1") == ("mujoco_warp", "the default on a GPU")
    assert PhysicsConfig(engine="aba").choose(model, "cuda")[0] == "aba"


@pytest.mark.parametrize(
    ("values", "device", "message"),
    [
        ({"engine": "mujoco"}, "cuda", "CPU only"),
        ({"lanes": 8}, "cuda", "physics.lanes"),
        ({"engine": "mujoco", "max_contacts": 8}, "cpu", "MuJoCo makes room"),
        ({"max_contacts": 49}, "cpu", "physics.max_contacts=48 or fewer"),
        ({"engine": "mujoco", "self_collision": False}, "cpu", "aba alone"),
        ({"self_collision": False}, "cuda", "takes mujoco_warp.*aba alone"),
    ],
)
def test_a_setting_that_would_not_act_is_refused(values, device, message):
    with pytest.raises(InputError, match=message):
        PhysicsConfig.parse(values).choose(setup()[1].model, device)


def variant(folder, feature):
    config, _ = setup()
    spec = mujoco.MjSpec.from_file(str(config.robot.file()))
    if feature == "closed loop":
        link = {"name1": "left_foot", "name2": "right_foot", "objtype": mujoco.mjtObj.mjOBJ_BODY}
        spec.add_equality(type=mujoco.mjtEq.mjEQ_CONNECT, **link).data[:3] = 0.0
    else:
        tail = spec.body("trunk").add_body(name="tail", pos=(-0.07, 0, 0.03))
        tail.add_joint(name="passive_tail", type=mujoco.mjtJoint.mjJNT_BALL, armature=1e-4)
        tail.add_geom(size=(0.005, 0, 0), pos=(-0.02, 0, 0), mass=0.005, contype=0, conaffinity=0)
        spec.key("home").qpos = [*spec.key("home").qpos, 1, 0, 0, 0]
    (folder / "robot.xml").write_text(spec.to_xml())
    return config, Robot(config.robot.model_copy(update={"path": str(folder / "robot.xml")}), backlash=True)


@pytest.mark.parametrize("feature", ["closed loop", "ball joint"])
def test_what_aba_cannot_simulate_sends_auto_to_mujoco_with_the_reason(tmp_path, feature):
    config, robot = variant(tmp_path, feature)
    engine, reason = PhysicsConfig().choose(robot.model)
    assert engine == "mujoco" and feature in reason
    with pytest.raises(InputError, match=f"{feature}.*physics=mujoco"):
        Simulation(robot, config.actuator, config.randomization, 2, PhysicsConfig(engine="aba"))

    sim = Simulation(robot, config.actuator, config.randomization, 2)
    sim.actuators.signals.command.write(EVERYONE, robot.home)
    for _ in range(10):
        sim.step()
    assert sim.engine_name == "mujoco"
    assert (sim.sensors.true_gravity_b.numpy()[:, 2] < -0.9).all()
