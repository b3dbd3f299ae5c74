# @package _global_
defaults:
  - shared/any_build@_global_
  - _self_

init_from: velstand
max_steps: ${ticks:48_000_000}
selection:
  every_steps: ${ticks:4_000_000}
  patience: null
randomization:
  push_speed: ${scaled:0.52,m/s}
  push_interval_range: ["${scaled:2.0,s}", "${scaled:6.0,s}"]
algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 1
  num_mini_batches: 24
  gamma: ${decay:0.985} # With a shorter horizon, lying still wins.
  entropy_coef: 0.0013
  desired_kl: 0.02
  kl_half_life: ${ticks:16_000_000}
  init_std: 0.12
  init_head_std: 0.12
  weight_averaging: 0.95
  actor_hidden: [320, 192]
  critic_hidden: [256, 160]
