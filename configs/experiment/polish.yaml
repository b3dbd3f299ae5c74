# @package _global_
# The shipped `velocity` policy: faster, slower, more exact and harder to push over than the default run's.
max_steps: 78_000_000

selection:
  every_steps: 6_000_000
  patience: null

algorithm:
  num_steps_per_env: 16
  num_mini_batches: 16
  entropy_coef: 0.001
  kl_half_life: 35_000_000
  weight_averaging: 0.93
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]

randomization:
  push_speed: 0.35
  push_interval_range: [2.0, 6.0]
  daemon_share: 0.65

task:
  commands:
    vx_range: [-0.25, 0.62]
    least_twist: [0.04, 0.04, 0.25]
    stand_share: 0.15
    turn_share: 0.08
    straight_share: 0.37
    slow_share: 0.1
  rewards:
    planar_tracking: {weight: 5.0, easy_weight: null, width: 0.2}
    planar_precision: {weight: 4.5}
    yaw_tracking: {weight: 2.0}
    yaw_precision: {weight: 2.5}
    flight_time: {weight: 3.0, easy_weight: 4.5}
    standing: {weight: 7.0, easy_weight: null}
    idle_steps: null
    head_tracking: {weight: 2.0}
    action_rate: {weight: -0.25}
  fall_penalty: 25.0
  curriculum:
    steps: 8_000_000
