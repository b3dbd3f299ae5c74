# @package _global_
defaults:
  - shared/any_build@_global_
  - _self_

init_from: velocity
num_envs: 1024
max_steps: ${ticks:16_000_000}
selection:
  every_steps: ${ticks:1_000_000}
  patience: 3
randomization:
  push_speed: ${scaled:0.1,m/s}
  start_tilt_range: [0.0, 0.05]
algorithm:
  symmetric: false # It kicks with one foot.
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 4
  num_mini_batches: 8
  gamma: ${decay:0.98}
  desired_kl: 0.05
  init_std: 0.35
  actor_hidden: [256, 160]
