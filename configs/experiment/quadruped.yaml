# @package _global_
# The walking task for the quadruped: only what differs from the Microduck.
defaults:
  - override /robot: quadruped

task:
  action_scale: 0.3 # These servos are still 15 times as stiff as the XL330.
  rewards:
    head_tracking: null
    yaw_tracking: {weight: 4.0, width: 0.9} # Wide, or turning on the spot is never tried.
    upright: {weight: 2.0}
    posture: {weight: 1.5, kinds: {foot: 0.5}}
    flight_time: {weight: 4.0, enough: 0.1}
    swing_height: {weight: 4.0, enough: 0.02}
    action_rate: {weight: -0.15}
    foot_slip: {weight: -2.0, easy_weight: -1.0} # On four legs, one can be dragged.

algorithm:
  init_std: 0.6
  entropy_coef: 0.002

randomization:
  head_com_range: null
  extra_mass_range: [0.0, 0.2]
