# What every task has, whether or not it lists it. Null drops a term. It is not a task itself.
observations: {base_ang_vel: {}, projected_gravity: {}, joint_pos: {}, joint_vel: {}, actions: {}}
terminations: {fallen: {}, expired: {time_out: true}}
floor_rewards: true # The rewards of a tick sum to at least zero, so that ending an episode never pays.
limit_targets: false # true trains with targets within the joints' ranges, under which a walk takes longer to learn
