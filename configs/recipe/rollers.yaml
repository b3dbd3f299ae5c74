# @package _global_
init_from: ${if_daemon:rollers,null} # The shipped policy, on the robot that it is for.
max_steps: ${ticks:${if_daemon:24_000_000,48_000_000}}
selection:
  every_steps: ${ticks:2_000_000}
randomization:
  push_speed: ${scaled:0.15,m/s}
algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 1
  num_mini_batches: 32
  gamma: ${decay:0.985}
  entropy_coef: ${if_daemon:0.002,0.004}
  desired_kl: 0.08
  kl_half_life: ${ticks:14_000_000}
  weight_averaging: 0.9
  init_std: ${if_daemon:0.25,0.6}
