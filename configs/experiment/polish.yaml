# @package _global_
# The shipped `velocity` policy: faster, slower, more exact and harder to push over than the default run's.
max_steps: ${ticks:78_000_000}

selection:
  every_steps: ${ticks:6_000_000}
  patience: null

algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 2
  num_mini_batches: 16
  gamma: ${decay:0.97}
  entropy_coef: 0.001
  desired_kl: 0.06
  kl_half_life: ${ticks:35_000_000}
  weight_averaging: 0.93
  actor_hidden: [192, 128]
  critic_hidden: [192, 128]

randomization:
  push_speed: ${scaled:0.35,m/s}
  push_interval_range: ["${scaled:2.0,s}", "${scaled:6.0,s}"]
  daemon_share: ${if_daemon:0.65}

task:
  commands:
    vx_range: ["${scaled:-0.25,m/s}", "${scaled:0.62,m/s}"]
    least_twist: ["${scaled:0.04,m/s}", "${scaled:0.04,m/s}", "${scaled:0.25,rad/s}"]
    stand_share: 0.15
    turn_share: 0.08
    straight_share: 0.37
    slow_share: 0.1
  twist_smoothing: ${smoothing:0.06}
  rewards:
    planar_tracking: {weight: 5.0, easy_weight: null, width: "${scaled:0.2,m/s}"}
    planar_precision: {weight: 4.5}
    yaw_tracking: {weight: 2.0}
    yaw_precision: {weight: 2.5}
    flight_time: {weight: 3.0, easy_weight: 4.5}
    swing_height: {weight: 2.0}
    standing: {weight: 7.0, easy_weight: null}
    stalling: {weight: "${if_ankle_roll:-4.0}"}
    idle_steps: null
    posture: {easy_weight: null}
    head_tracking: {weight: 2.0, easy_weight: null}
    action_rate: {weight: -0.25}
  fall_penalty: ${scaled:25.0,s}
  curriculum:
    steps: ${ticks:8_000_000}
