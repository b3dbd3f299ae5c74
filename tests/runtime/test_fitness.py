"""What `drive` reads of a policy before it opens the port: its verdict, its chain, and another trainer's role."""

import json

import numpy as np
import pytest
from foreign_policies import SETTLED, mjlab_metadata
from made_policies import linear_policy, with_role

from sim2real.cli import main
from sim2real.errors import InputError
from sim2real.interface import Role
from sim2real.runtime import Policy
from sim2real.runtime.repertoire import Repertoire

FAILED = {"passed": False, "verdict": "falling"}
OURS = Policy.load("velocity").training


@pytest.fixture
def drive(tmp_path, monkeypatch, capsys):
    """Returns the chain that it would run on, or its refusal."""

    def run(content, *options):
        chosen = []
        monkeypatch.setattr("sim2real.deploy.hardware.drive.drive", lambda *given: chosen.append(given[4].daemon) or 0)
        (tmp_path / "policy.onnx").write_bytes(content)
        line = ["drive", str(tmp_path), "--port", "none", "--twist", "0", "0", "0", "--seconds", "1", *options]
        return ("raw", "daemon")[chosen[0]] if main(line) == 0 else capsys.readouterr().err

    return run


def trained(share=0.5, **record):
    return with_role("walk", training={"randomization": OURS["randomization"] | {"daemon_share": share}, **record})


def theirs(**changes):
    return linear_policy(np.zeros((61, 14)), metadata=mjlab_metadata(**changes))


@pytest.mark.parametrize("where", ["policy.onnx", "scorecard.json", "manifest.json"])
def test_a_failed_policy_runs_only_by_force(tmp_path, drive, where):
    (tmp_path / where).write_text(json.dumps({"eval": FAILED} if where == "manifest.json" else FAILED))
    content = trained(verdict=FAILED if where == "policy.onnx" else None)
    assert "failed its scorecard (falling)" in drive(content) and drive(content, "--force") == "daemon"


def test_so_does_one_whose_run_did_not_finish(drive):
    assert "has not been judged" in drive(trained(format_version=2, verdict=None))
    assert drive(trained(format_version=2, verdict={"passed": True})) == "daemon"


def test_it_follows_the_policys_chain(drive):
    assert [drive(trained(share)) for share in (0.0, 0.5, 1.0)] == ["raw", "daemon", "daemon"]
    assert drive(trained(0.5), "--chain", "raw") == drive(theirs(**SETTLED)) == "raw"
    assert "never trained on the raw chain" in drive(trained(1.0), "--chain", "raw")


@pytest.mark.parametrize(
    ("missing", "message"), [("control_dt", "control rate"), ("role", "whether it walks"), ("run_path", "normalizes")]
)
def test_what_another_trainers_file_leaves_open_is_asked_for(drive, missing, message):
    assert message in drive(theirs(**SETTLED | {missing: None}), "--force")


def test_an_older_policy_for_a_robot_whose_model_is_gone_is_not_run_without_limits(drive):
    assert "its joints' ranges" in drive(with_role("walk", training={"robot": OURS["robot"] | {"path": "gone.xml"}}))


@pytest.mark.parametrize(
    ("task_id", "manifest", "role", "name"),
    [
        ("Mjlab-SitStand-Flat-MicroDuck", None, Role("sitstand"), "sitstand"),
        ("Mjlab-GroundPick-Rough-Backlash-MicroDuck", None, Role("ground_pick", 4.0), "ground_pick"),
        (None, {"training": {"task_id": "Mjlab-Roulade-Flat-MicroDuck"}}, Role("skill", 1.0), "roulade"),
        ("Mjlab-PoliteBow-Flat-MicroDuck", {"kind": "episodic", "duration_s": 4}, Role("skill", 4.0), "politebow"),
        (
            None,
            {"robot": {"model": "microduck"}, "kind": "episodic", "command": {"encoding": "phase", "period_s": 5}},
            Role("ground_pick", 5.0),
            "ground_pick",
        ),
    ],
)
def test_upstreams_task_id_and_manifest_give_the_role_and_the_rate(tmp_path, task_id, manifest, role, name):
    (tmp_path / "policy.onnx").write_bytes(theirs(task_id=task_id))
    if manifest:
        (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    interface = Repertoire.for_hardware(["velocity", tmp_path]).moves[name].interface
    assert (interface.role, interface.control_dt) == (role, 0.02) and interface.sources["twist"] != "user"
    assert interface.limits.ranges["left_hip_roll"] == pytest.approx(np.radians([-22, 22]))


@pytest.mark.parametrize(
    "changes", [{"role": "dance"}, {"role": "skill"}, {"observation_normalization": "outside"}, {"body": "{}"}]
)
def test_a_description_that_cannot_be_followed_is_refused(changes):
    with pytest.raises(InputError, match="damaged"):
        Policy(theirs(**changes), "theirs.onnx")
