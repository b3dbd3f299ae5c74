# @package _global_
init_from: velocity
max_steps: ${ticks:36_000_000}
selection:
  every_steps: ${ticks:3_000_000}
randomization:
  push_speed: ${scaled:0.2,m/s}
algorithm:
  num_steps_per_env: ${ticks:16}
  num_mini_batches: 16
  kl_half_life: ${ticks:25_000_000}
  init_std: 0.35
  weight_averaging: 0.9
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]
