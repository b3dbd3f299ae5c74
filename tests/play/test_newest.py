from registered import scorecard_in_place
from training_cases import SMALL, standing_scorecard

import sim2real
from sim2real.experiments.conditions import conditions_for
from sim2real.play.live import LiveRobot
from sim2real.play.newest import Newest
from sim2real.runtime.repertoire import Repertoire


def test_it_follows_each_checkpoint_and_ends_on_the_final_policy(tmp_path):
    seen, followers = [], []

    def watch(progress):
        followers[:] = followers or filter(None, [Newest.of(str(tmp_path))])
        if followers and (policy := followers[0].poll()):
            seen.append(policy)
            assert followers[0].poll() is None

    with scorecard_in_place(standing_scorecard):
        overrides = ["max_steps=384", "selection.every_steps=128", "selection.patience=null", f"run_dir={tmp_path}"]
        run = sim2real.train([*SMALL, *overrides], [watch])
    assert [policy.training["steps"] for policy in seen] == [128, 256, 384]
    assert followers[0].poll().content == run.policy.content and Newest.of(str(tmp_path)) is None

    live = LiveRobot(Repertoire(seen[:1]), conditions_for(seen[0], []), False)
    live.tick()
    live.replace_first(seen[1])
    assert live.time == 0 and live.repertoire.walker is seen[1]
