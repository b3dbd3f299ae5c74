# @package _global_
defaults:
  - shared/any_build@_global_
  - _self_

init_from: ${if_daemon:velocity_rough,velocity} # The shipped policy, on the robot that it is for.
max_steps: ${ticks:${if_daemon:30_000_000,57_000_000}}
selection:
  every_steps: ${ticks:2_000_000}
  patience: null
randomization:
  push_speed: ${scaled:0.2,m/s}
algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 1
  num_mini_batches: 24
  desired_kl: ${if_daemon:0.03,0.06}
  kl_half_life: ${ticks:${if_daemon:10_000_000,22_000_000}}
  init_std: ${if_daemon:0.14,0.22}
  gamma: ${decay:${if_daemon:0.98,0.97}}
  weight_averaging: ${if_daemon:0.95,0.9}
  actor_hidden: [256, 160]
  critic_hidden: [192, 128]
