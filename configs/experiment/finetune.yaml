# @package _global_
# The shipped walker, trained on for one built robot, within the ranges of that robot's profile.
defaults:
  - /task/shared/whole_gamepad@task
  - _self_

init_from: velocity
max_steps: ${ticks:24_000_000}

selection:
  every_steps: ${ticks:1_500_000}

algorithm:
  symmetric: false # One worn knee calls for a limp.
  num_steps_per_env: ${ticks:16}
  gamma: ${decay:0.975}
  entropy_coef: 0.0015
  init_std: 0.16
  init_head_std: 0.16
  desired_kl: 0.05
  actor_hidden: [256, 160]
  critic_hidden: [192, 128]

task:
  fall_penalty: ${scaled:45.0,s}
  curriculum:
    steps: ${ticks:1_000_000}
