# @package _global_
init_from: ${if_daemon:roulade,null} # The shipped policy, on the robot that it is for.
max_steps: ${ticks:${if_daemon:16_000_000,40_000_000}}
selection:
  every_steps: ${ticks:2_000_000}
randomization:
  push_speed: 0.0
algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 1
  num_mini_batches: 32
  gamma: ${decay:0.98}
  entropy_coef: ${if_daemon:0.001,0.003}
  desired_kl: 0.08
  kl_half_life: ${ticks:14_000_000}
  weight_averaging: 0.9
  init_std: ${if_daemon:0.2,0.45}
  init_head_std: ${if_daemon:0.2,0.45}
