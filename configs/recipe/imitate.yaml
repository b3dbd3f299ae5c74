# @package _global_
max_steps: ${ticks:24_000_000}
selection:
  min_gain: 0.3
  patience: 2
randomization:
  builds: ${other_builds:}
  push_speed: ${scaled:0.1,m/s}
  trunk_com_range: ["${scaled:-0.01,m}", "${scaled:0.01,m}"]
  head_com_range: ["${scaled:-0.005,m}", "${scaled:0.005,m}"]
  imu_tilt_range: [0.0, 0.06]
algorithm:
  symmetric: false # A clip may be lopsided.
  num_learning_epochs: 1
  num_mini_batches: 24
  gamma: ${decay:0.95}
  desired_kl: 0.08
  kl_half_life: ${ticks:5_000_000}
  weight_averaging: 0.9
  init_std: ${by_stiffness:0.25,0.4}
  init_head_std: 0.15
  actor_hidden: [128, 96]
  critic_hidden: [128, 96]
