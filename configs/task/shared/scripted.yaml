# What the tasks that follow a planned motion share. It is not a task itself.
defaults:
  - in_place@_here_
  - _self_

episode_s: ${scaled:3.0,s}
midway_share: 0.7
stance_spread: 0.25

input_scales: # The head and body commands carry what the policy knows of the plan.
  joint_pos: 3.0
  twist: [1.0, 1.0, 0.0]
  head_command: 1.0
  body_command: 1.0

rewards:
  action_rate: {weight: -0.3, easy_weight: -0.1, keeps_within: target_rate}
  heating: {weight: -2.0, keeps_within: copper_loss}
  straining: {weight: -2.0, easy_weight: 0.0, above: 0.36, keeps_within: rms_effort}
  overspeed: {weight: -10.0, easy_weight: 0.0, above: 0.52, keeps_within: speed}
  jolts: {weight: -10.0, above: 0.55, keeps_within: acceleration}
  servo_stall: {keeps_within: stall_s}
  stop_load: {keeps_within: stop_force}
  impacts: {keeps_within: impact}

curriculum:
  threshold: 0.3
  steps: ${ticks:2_000_000}
