# @package _global_
init_from: velocity
max_steps: ${ticks:33_000_000}
selection:
  every_steps: ${ticks:3_000_000}
algorithm:
  num_steps_per_env: ${ticks:16}
  num_mini_batches: 16
  gamma: ${decay:0.98}
  entropy_coef: 0.004
  init_std: 0.6
  init_head_std: 0.6
  weight_averaging: 0.9
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]
