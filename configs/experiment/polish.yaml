# @package _global_
# The shipped `velocity` policy: faster, slower, more exact and harder to push over than the default run's.
max_steps: 120_000_000

selection:
  every_steps: 5_000_000
  patience: null

algorithm:
  entropy_coef: 0.001
  kl_half_life: 30_000_000
  weight_averaging: 0.95
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]

randomization:
  push_speed: 0.35
  push_interval_range: [2.0, 6.0]

task:
  commands:
    vx_range: [-0.25, 0.6]
    least_twist: [0.04, 0.04, 0.25]
    stand_share: 0.12
    turn_share: 0.08
    straight_share: 0.35
  twist_smoothing: 0.06
  rewards:
    planar_tracking: {weight: 3.0, width: 0.18}
    planar_precision: {weight: 3.0}
    progress: {weight: 4.0}
    standing: {weight: 5.0}
    head_tracking: {weight: 2.0}
    action_rate: {weight: -0.25}
  fall_penalty: 25.0
  curriculum:
    steps: 8_000_000
