# @package _global_
defaults:
  - shared/any_build@_global_
  - _self_

init_from: ${if_daemon:sitstand,null} # The shipped policy, on the robot that it is for.
max_steps: ${ticks:${if_daemon:12_000_000,36_000_000}}
selection:
  every_steps: ${ticks:1_500_000}
  patience: 4
randomization:
  push_speed: ${scaled:0.12,m/s}
  start_tilt_range: [0.0, 0.05]
algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 1
  num_mini_batches: 32
  gamma: ${decay:0.98}
  desired_kl: 0.06
  kl_half_life: ${ticks:5_000_000}
  init_std: 0.2
  init_head_std: 0.2
