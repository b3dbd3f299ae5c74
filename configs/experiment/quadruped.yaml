# @package _global_
# The walking task for the quadruped: only what differs from the Microduck.
defaults:
  - override /robot: quadruped

actuator:
  params: sts3215/m1

task:
  action_scale: 0.4 # These servos are 30 times as stiff as the XL330, and reach full power 0.2 rad from their target.
  commands:
    head_share: 0.0
    head_limits: []
  input_scales:
    joint_pos: 3.0
  rewards:
    head_tracking: null
    posture:
      widths: {"*_hip_yaw": null, "*_ankle": null}
    flight_time: {enough: 0.15, longest: 0.4}
    swing_height: {enough: 0.025, longest: 0.4}
    action_rate: {weight: -0.1, easy_weight: -0.01}
    foot_slip: {weight: -0.4}

randomization:
  head_com_range: null
  extra_mass_range: [0.0, 0.2]
