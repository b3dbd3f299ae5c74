defaults:
  - shared/in_place@_here_

name: ground_pick
limit_targets: true
episode_s: ${scaled:3.6,s}
period_s: ${scaled:4.0,s}
bow: [0.35, 0.425, 0.66] # The onboard daemon hands back to the walker at 0.7.
pose: # balanced over flat feet
  left_hip_yaw: 0.0
  left_hip_pitch: -1.5
  left_knee: 0.63
  left_ankle: 1.5
  neck_pitch: -1.5
  head_pitch: -0.52
  head_yaw: 0.0
  head_roll: 0.0
  right_hip_yaw: 0.0
  right_hip_pitch: 1.5
  right_knee: -0.63
  right_ankle: -1.5
pose_pitch: 0.63
midway_share: 0.3
beak: beak_tip # the robot's site
max_tilt: 1.213
beak_height: ${scaled:0.009,m}
head_load: 0.0
payload_range: ["${scaled:0.005,kg}", "${scaled:0.045,kg}"]

input_scales:
  projected_gravity: 3.0
  twist: [2.0, 2.0, 0.0]
critic_inputs:
  payload: ${scaled:40.0,1/kg}
  beak_height: ${scaled:10.0,1/m}
  blend: 3.0

rewards:
  pose_tracking: {weight: 6.0, width: 0.8}
  beak_tracking: {weight: 8.0, width: "${scaled:0.25,m}"}
  beak_precision: {weight: 16.0, width: "${scaled:0.012,m}", when: low}
  upright: {weight: 3.0, width: 0.2, when: standing}
  posture: {weight: 5.0, widths: {"*": 0.25}, when: standing}
  feet_down: {weight: 2.0}
  body_load: {weight: "${scaled:-1.5,1/N}"}
