"""What a GPU would run, checked without one: plain floats, one graph for all environments, and code for sm_90."""

import ast
import gc
import importlib
import inspect
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import warp as wp
from actuator_networks import write_lstm
from engine_cases import EVERYONE, flail, simulation
from training_cases import trainer

import sim2real
import sim2real.tasks
from sim2real.compute import native
from sim2real.compute.batch import on_floats
from sim2real.spatial.scalar import LANES


def test_aba_on_plain_floats_steps_as_it_does_on_lanes():
    lanes, floats = simulation("aba", 16), simulation("aba", 16, lanes=1)
    assert lanes.batch.width > 1 and floats.batch.scalar is wp.float32
    steps = [sim.batch.program([*sim.actuators.stages, *sim.engine.step(True)]) for sim in (lanes, floats)]
    rng = np.random.default_rng(0)
    for k in range(160):
        if k % 20 == 0:
            flail(lanes, rng)
        for name, field in lanes.batch.fields.items():
            floats.batch.fields[name].write(EVERYONE, field.numpy())
        for step in steps:
            step()
        np.testing.assert_allclose(floats.arrays.qvel.numpy(), lanes.arrays.qvel.numpy(), rtol=0, atol=1e-3)
    assert floats.arrays.touch.numpy().any() and not floats.arrays.unsolved.numpy().any()


@pytest.mark.parametrize("engine", ["aba", "mujoco_warp"])
def test_one_graph_for_all_environments_steps_as_the_threads_slices_do(engine):
    pushed = ("randomization.push_interval_range=[0.02,0.05]",)
    whole, sliced = (simulation(engine, 20, pushed, lanes=1, threads=threads) for threads in (1, 2))
    for sim in (whole, sliced):
        flail(sim, np.random.default_rng(0))
        for _ in range(5):
            sim.step()
    np.testing.assert_array_equal(whole.arrays.qpos.numpy(), sliced.arrays.qpos.numpy())


def declared_kernels():
    """Every kernel in the source, decorated or made by a call: (module, function) -> the top-level name around it."""

    def is_kernel(node):
        return ast.unparse(node.func if isinstance(node, ast.Call) else node) in ("kernel", "wp.kernel")

    found = {}
    for package in (sim2real, sim2real.tasks):
        root = Path(package.__file__).parent
        for file in root.rglob("*.py"):
            module = ".".join([package.__name__, *file.relative_to(root).with_suffix("").parts])
            tree = ast.parse(file.read_text())
            calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and is_kernel(node) and node.args]
            passed = {ast.unparse(call.args[0]) for call in calls}
            for outer in tree.body:
                for node in (node for node in ast.walk(outer) if isinstance(node, ast.FunctionDef)):
                    if node.name in passed or any(map(is_kernel, node.decorator_list)):
                        found[module, node.name] = outer.name
    return found


def make_kernels(declared, folder):
    """By (module, function). Each factory is called for plain floats, and each kind of actuator is run on them."""
    for config in resources.files("sim2real.configs").joinpath("actuator").iterdir():
        name = config.name.removesuffix(".yaml")
        network = [f"actuator.drive.network={write_lstm(folder / 'drive.onnx')}"] if name == "neural" else []
        if name != "composed":  # It is the others' base, and has no drive.
            simulation("aba", 1, (f"actuator={name}", *network), lanes=1)
    trainer(changes={"physics.lanes": 1}).iterate()
    arguments, kernels = {Any: wp.float32, int: 40, bool: True}, []
    for (module, name), outer in declared.items():
        found = getattr(importlib.import_module(module), outer)
        if outer != name and not inspect.isclass(found):
            kinds = [parameter.annotation for parameter in inspect.signature(found).parameters.values()]
            if set(kinds) <= arguments.keys():
                found = found(*(arguments[kind] for kind in kinds))
        kernels += found if isinstance(found, tuple) else [found]
    made = {}
    for kernel in [*kernels, *gc.get_objects()]:
        if type(kernel) is wp.Kernel and kernel.generic_parent is None:
            made.setdefault((kernel.func.__module__, kernel.func.__name__), []).append(kernel)
    return made


def has_lanes(kernel):
    kinds = [argument.type for form in [kernel, *kernel.overloads.values()] for argument in form.adj.args]
    return any(getattr(kind, "dtype", kind) in LANES.values() for kind in kinds)


def float_form(kernels):
    """Of one function's kernels, the one for plain floats. A generic one that never ran has float32 for `Any`."""
    for kernel in kernels:
        if not has_lanes(kernel) and (kernel.overloads or not kernel.is_generic):
            return kernel
    kernel, kinds = on_floats(kernels[0]), {}
    for argument in kernel.adj.args:
        if argument.type is Any:
            kinds[argument.label] = wp.float32
        elif getattr(argument.type, "dtype", None) is Any:
            kinds[argument.label] = wp.array(dtype=wp.float32, ndim=argument.type.ndim)
    wp.overload(kernel, kinds)
    return kernel


@pytest.mark.skipif(not wp.get_cuda_supported_archs(), reason="This build of Warp has no CUDA compiler.")
def test_every_kernel_compiles_for_sm_90(tmp_path):
    declared = declared_kernels()
    assert {
        ("sim2real.physics.engines.aba.step", "aba_step"),
        ("sim2real.physics.sensors.readings", "_sense_trunk"),
    } <= declared.keys()
    made = make_kernels(declared, tmp_path)
    assert not declared.keys() - made.keys(), "A factory with other arguments needs a call in make_kernels."
    for name in sorted(declared):
        (cubin,) = wp.compile_aot_module(float_form(made[name]).module, arch=90, use_ptx=False)
        assert name[1].encode() in cubin.read_bytes()


@pytest.mark.skipif(not wp.get_cuda_supported_archs(), reason="This build of Warp has no CUDA compiler.")
def test_a_fused_rollout_compiles_for_sm_90(monkeypatch):
    generated, make = [], native.native_kernel
    monkeypatch.setattr(native, "native_kernel", lambda *args: generated.append(make(*args)) or generated[-1])
    trainer("task=velstand", "init_from=null", changes={"physics.lanes": 1}).ppo.collect()
    assert len(generated) == 8  # the inputs, two networks, the noise, and the tick's four segments
    for each in generated:
        (cubin,) = wp.compile_aot_module(on_floats(each).module, arch=90, use_ptx=False)
        assert b"generated" in cubin.read_bytes()
