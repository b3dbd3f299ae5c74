# @package _global_
defaults:
  - shared/any_build@_global_
  - _self_

init_from: velstand
max_steps: ${ticks:${if_daemon:12_000_000,24_000_000}}
selection:
  every_steps: ${ticks:4_000_000}
  patience: null
randomization:
  push_speed: ${scaled:0.56,m/s}
  push_interval_range: ["${scaled:1.5,s}", "${scaled:4.5,s}"]
  daemon_share: ${if_daemon:0.7} # Its filters make a push twice as likely to end in a fall.
  delay_range: ["${delay:0,0.005}", "${delay:1,0.05}"]
algorithm:
  num_steps_per_env: ${ticks:16}
  num_learning_epochs: 1
  num_mini_batches: 24
  gamma: ${decay:0.985} # With a shorter horizon, lying still wins.
  entropy_coef: 0.0013
  desired_kl: 0.012
  kl_half_life: ${ticks:16_000_000}
  init_std: 0.1
  init_head_std: 0.1
  weight_averaging: 0.95
  actor_hidden: [320, 192]
  critic_hidden: [256, 160]
