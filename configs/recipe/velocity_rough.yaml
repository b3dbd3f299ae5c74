# @package _global_
defaults:
  - shared/any_build@_global_
  - _self_

init_from: ${if_daemon:velocity_rough,velocity} # The shipped policy, on the robot that it is for.
max_steps: ${ticks:${if_daemon:24_000_000,57_000_000}}
selection:
  every_steps: ${ticks:2_000_000}
  patience: null
randomization:
  push_speed: ${scaled:0.2,m/s}
algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 1
  num_mini_batches: 24
  kl_half_life: ${ticks:${if_daemon:9_000_000,22_000_000}}
  init_std: ${if_daemon:0.17,0.22}
  weight_averaging: 0.9
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]
