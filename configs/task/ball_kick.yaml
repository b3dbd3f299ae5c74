defaults:
  - shared/in_place@_here_

name: ball_kick
episode_s: 2.0
duration_s: 1.2
ball:
  radius: 0.035
  mass: 0.015
  spot: [0.09, -0.042] # before the right foot
ball_spread: 0.018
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
  joint_vel: 0.4
  actions: 1.5
critic_inputs:
  foot_height: 50.0
  ball: 1.0

rewards:
  ball_speed: {weight: 14.0, enough: 0.9}
  upright: {weight: 2.0, width: 0.25}
  posture: {weight: 3.0, widths: {"*": 0.3}}
  feet_down: {weight: 2.0, when: after}
  foot_slip: {weight: -0.5}
  action_rate: {weight: -0.2, easy_weight: -0.05}
  trunk_rotation: {weight: -0.02}
  crowding: {weight: -0.3}

curriculum:
  threshold: 0.5
  steps: 1_500_000
