# @package _global_
# The shipped `velocity` policy: faster, slower, more exact and harder to push over than the default run's.
max_steps: 130_000_000

selection:
  every_steps: 5_000_000
  patience: null

algorithm:
  num_steps_per_env: 16
  num_mini_batches: 20
  gamma: 0.98
  entropy_coef: 0.002
  kl_half_life: 30_000_000
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]

randomization:
  push_speed: 0.35

task:
  commands:
    vx_range: [-0.25, 0.58]
    least_twist: [0.04, 0.04, 0.25]
    stand_share: 0.1
    turn_share: 0.1
    straight_share: 0.35
  twist_smoothing: 0.06
  rewards:
    planar_precision: {weight: 2.5}
    progress: {weight: 4.0}
    yaw_precision: {width: 0.15}
  fall_penalty: 15.0
  curriculum:
    steps: 10_000_000
