# @package _global_
max_steps: ${ticks:36_000_000}
selection:
  every_steps: ${ticks:2_000_000}
  patience: 3
randomization:
  push_speed: ${scaled:0.12,m/s}
  start_tilt_range: [0.0, 0.05]
algorithm:
  num_steps_per_env: ${ticks:16}
  num_mini_batches: 16
  gamma: ${decay:0.98}
  desired_kl: 0.04
  kl_half_life: ${ticks:15_000_000}
  init_std: 0.3
  init_head_std: 0.3
