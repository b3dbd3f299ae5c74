# @package _global_
# The shipped `velocity` policy: the whole gamepad, on any build, and gentler and harder to push over than the default.
defaults:
  - /task/shared/whole_gamepad@task
  - /recipe/shared/any_build@_global_
  - _self_

init_from: velocity
max_steps: ${ticks:${if_daemon:12_000_000,75_000_000}} # The shipped walker has little left to learn.

selection:
  every_steps: ${ticks:3_000_000}
  patience: null

algorithm:
  num_steps_per_env: ${ticks:16}
  num_mini_batches: 24
  gamma: ${decay:0.982}
  entropy_coef: 0.0015
  init_std: 0.16
  init_head_std: 0.18
  desired_kl: ${if_daemon:0.012,0.06}
  kl_half_life: ${ticks:24_000_000}
  weight_averaging: 0.95
  actor_hidden: [256, 160]
  critic_hidden: [192, 128]

randomization:
  push_speed: ${scaled:0.58,m/s}
  push_interval_range: ["${scaled:1.5,s}", "${scaled:4.5,s}"]
  daemon_share: ${if_daemon:0.7}

task:
  fall_penalty: ${scaled:160.0,s}
  curriculum:
    steps: ${ticks:2_000_000}
