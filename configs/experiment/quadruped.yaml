# @package _global_
# The walking task for the quadruped: only what differs from the Microduck.
defaults:
  - override /robot: quadruped

actuator:
  params: sts3215/m1
  kp: 16 # Half the firmware's default, so that four feet can share the load.

task:
  action_scale: 0.3 # These servos are still 15 times as stiff as the XL330.
  rewards:
    head_tracking: null
    upright: {weight: 2.0}
    posture: {weight: 1.5, kinds: {foot: 0.5}}
    flight_time: {weight: 2.0, enough: 0.1}
    swing_height: {weight: 3.0, enough: 0.02}
    action_rate: {weight: -0.15}
    foot_slip: {weight: -3.0, easy_weight: -1.5} # On four legs, one can be dragged.

algorithm:
  init_std: 0.5

randomization:
  head_com_range: null
  extra_mass_range: [0.0, 0.2]
