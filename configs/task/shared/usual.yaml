# The terms that every task has, whether or not it lists them. Null drops one. It is not a task itself.
observations: {base_ang_vel: {}, projected_gravity: {}, joint_pos: {}, joint_vel: {}, actions: {}}
terminations: {fallen: {}, expired: {time_out: true}}
