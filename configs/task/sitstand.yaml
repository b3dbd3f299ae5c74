defaults:
  - shared/in_place@_here_

name: sitstand
episode_s: 10.0
seat: # Pollen Robotics' sitting pose
  left_hip_roll: 0.0
  left_hip_pitch: -0.4079
  left_knee: 1.35
  left_ankle: 0.0
  right_hip_roll: 0.0
  right_hip_pitch: 0.4079
  right_knee: -1.35
  right_ankle: 0.0
seat_height: 0.06
slide_s: 1.6
interval_range: [2.0, 4.0]
seated_share: 0.3
head_share: 0.5
head_limit: 0.3

input_scales:
  twist: [2.0, 0.0, 0.0]
  head_command: 4.0
critic_inputs:
  blend: 3.0

rewards:
  height_tracking: {weight: 8.0, width: 0.012}
  pose_tracking: {weight: 3.0, width: 0.35}
  upright: {weight: 3.0, width: 0.25}
  head_tracking: {weight: 1.5, width: 1.0}
  haste: {weight: -80.0, easy_weight: -10.0, limit: 0.06}
