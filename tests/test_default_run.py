"""The headline: with no setting changed, a run ends with a policy that passes in MuJoCo."""

import sim2real


def test_the_default_recipe_passes(tmp_path):
    run = sim2real.train([f"run_dir={tmp_path}", "logger=none"])
    assert run.passed, [check for check in run.scorecard["checks"] if not check["passed"]]
    assert run.scorecard["conditions"]["physics"]["engine"] == "mujoco"
