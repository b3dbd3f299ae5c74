defaults:
  - shared/in_place@_here_

name: ball_kick
episode_s: ${scaled:2.0,s}
duration_s: ${scaled:1.2,s}
ball:
  radius: ${scaled:0.035,m}
  mass: ${scaled:0.015,kg}
  spot: ["${scaled:0.09,m}", "${scaled:-0.042,m}"] # before the right foot
ball_spread: ${scaled:0.018,m}
handover_share: 0.8
bends: # Each keeps the soles flat.
  - {left_hip_pitch: 0.3, left_knee: 0.3, right_hip_pitch: -0.3, right_knee: -0.3}
  - {left_knee: 0.3, left_ankle: 0.3, right_knee: -0.3, right_ankle: -0.3}
  - {left_hip_yaw: 0.08, right_hip_yaw: -0.08}
  - {neck_pitch: -0.2}
  - {head_pitch: 0.25}
action_spread: 0.25

input_scales: # as the walker's, which it starts from
  joint_pos: 4.0
  joint_vel: ${scaled:0.4,s}
  actions: 1.5
critic_inputs:
  foot_height: ${scaled:50.0,1/m}
  ball: 1.0
  turn: 3.0

rewards:
  ball_speed: {weight: 14.0, enough: "${scaled:0.9,m/s}"}
  turning_away: {weight: -6.0, easy_weight: -2.0}
  upright: {weight: 2.0, width: 0.25}
  posture: {weight: 3.0, widths: {"*": 0.3}}
  feet_down: {weight: 2.0, when: after}
  foot_slip: {weight: "${scaled:-0.5,s/m}"}
  action_rate: {weight: -0.3, easy_weight: -0.1}
  overspeed: {weight: -60.0, easy_weight: -5.0, above: 0.48, keeps_within: speed}
  jolts: {weight: -60.0, easy_weight: -3.0, above: 0.5, keeps_within: acceleration}
  alive: {weight: 12.0}
  trunk_rotation: {weight: "${scaled:-0.02,s2}"}
  crowding: {weight: -0.3}

curriculum:
  threshold: 0.5
  steps: ${ticks:1_500_000}
