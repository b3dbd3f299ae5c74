name: crouch
depth: 0.025
episode_s: 5.0
action_scale: 0.5
action_clip: 3.0

input_scales: # Bring each block to about 1. A 0 hides it.
  base_ang_vel: 0.5
  projected_gravity: 5.0
  joint_pos: 4.0
  joint_vel: 0.4
  twist: 0.0
  head_command: 0.0
  body_command: 100.0
critic_inputs: {trunk_height: 100.0, true_twist: 5.0}

rewards: # per second; all but the first are in sim2real.tasks.terms
  height_tracking: {weight: 6.0, width: 0.008}
  upright: {weight: 2.0, width: 0.2}
  posture: {weight: 1.0, kinds: {roll: 0.15, yaw: 0.2}}
  foot_slip: {weight: -2.0}
  action_rate: {weight: -0.2, easy_weight: -0.02}
fall_penalty: 5.0
curriculum: {threshold: 0.5, steps: 500_000}
