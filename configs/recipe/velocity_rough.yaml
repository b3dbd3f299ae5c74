# @package _global_
defaults:
  - shared/any_build@_global_
  - _self_

init_from: velocity
max_steps: ${ticks:57_000_000}
selection:
  every_steps: ${ticks:3_000_000}
  patience: null
randomization:
  push_speed: ${scaled:0.2,m/s}
algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 1
  num_mini_batches: 24
  kl_half_life: ${ticks:22_000_000}
  init_std: 0.22
  weight_averaging: 0.9
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]
