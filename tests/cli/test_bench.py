import json
import tracemalloc

import pytest
from engine_cases import ENGINES, setup, simulation

from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.physics import memory
from sim2real.physics.engines.mujoco_warp.engine import MAX_CONTACTS


def test_json_has_each_engines_speed_and_the_memory_that_was_foreseen(capsys):
    assert main(["bench", "engines=[aba,mujoco]", "seconds=0", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["num_envs"] == 4096 and list(result["steps_per_second"]) == ["aba", "mujoco"]
    for engine, speed in result["steps_per_second"].items():
        foreseen = 4096 * memory.bytes_per_environment(engine, setup()[1].model, MAX_CONTACTS)
        assert speed > 0 and 0.5 < result["memory_bytes"][engine] / foreseen < 1.5


def test_the_table_skips_a_size_that_cannot_fit_and_says_why(capsys):
    assert main(["bench", "physics=aba", "num_envs=[16,10000000000]", "seconds=0"]) == 0
    *_, measured, skipped = capsys.readouterr().out.splitlines()
    assert measured.split()[:2] == ["aba", "16"] and len(measured.split()) == 5
    assert "skipped" in skipped and "GB of memory" in skipped


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("engines=[mujocco]", "Closest: 'mujoco'"),
        ("engines=[]", "empty"),
        ("engines=aba,mujoco", "[a,b]"),
        ("engines=[aba] physics=mujoco", "Leave one out"),
        ("num_envs=0", "greater than 0"),
        ("num_envs=10000000000", "GB of memory"),
        ("max_steps=5", "Unknown key"),
        ("device=cuda:99", "Use device=cpu"),
    ],
)
def test_bad_input_is_one_line(capsys, arguments, message):
    assert main(["bench", *arguments.split(), "--json"]) == 2
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1


def test_storage_grows_in_proportion_up_to_40960_environments():
    def stored(sim):
        return sum(field.storage.capacity for field in sim.batch.fields.values())

    small, large = simulation("aba", 256), simulation("aba", 40960)
    large.step()
    assert stored(large) <= 160 * stored(small)
    assert (abs(large.arrays.qvel.numpy()[:, 2]) > 0).all()


@pytest.mark.parametrize("engine", ENGINES)
def test_too_many_environments_are_refused_before_anything_is_allocated(engine, monkeypatch):
    setup("randomization=wide")
    monkeypatch.setattr(memory, "free_memory", lambda device: 100_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"num_envs=40960 .* 0.1 GB free. Use num_envs=\d+ or fewer"):
            simulation(engine, 40960)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_training_refuses_too_many_environments_and_writes_nothing(tmp_path, capsys):
    assert main(["train", "num_envs=10000000000", f"run_dir={tmp_path / 'run'}"]) == 2
    assert "GB of memory" in capsys.readouterr().err and not list(tmp_path.iterdir())
