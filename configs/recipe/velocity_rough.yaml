# @package _global_
init_from: velocity
max_steps: 36_000_000
selection:
  every_steps: 3_000_000
randomization:
  push_speed: 0.2
algorithm:
  num_steps_per_env: 16
  num_mini_batches: 16
  kl_half_life: 25_000_000
  init_std: 0.35
  weight_averaging: 0.9
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]
