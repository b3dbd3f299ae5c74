defaults:
  - shared/in_place@_here_

name: sitstand
episode_s: ${scaled:10.0,s}
pose: # on its hocks and heels
  left_hip_yaw: 0.0
  left_hip_pitch: -0.3
  left_knee: 1.55
  left_ankle: 1.5
  right_hip_yaw: 0.0
  right_hip_pitch: 0.3
  right_knee: -1.55
  right_ankle: -1.5
pose_pitch: 0.0
midway_share: 0.3
seat_height: ${scaled:0.063,m}
slide_s: ${scaled:0.95,s} # The daemon hands the robot to its walker after 1 s.
interval_range: ["${scaled:2.0,s}", "${scaled:4.0,s}"]
seated_share: 0.3
head_share: 0.5
head_limit: 0.3

input_scales:
  twist: [2.0, 0.0, 0.0]
  head_command: 4.0
critic_inputs:
  blend: 3.0

rewards:
  height_tracking: {weight: 8.0, width: "${scaled:0.012,m}"}
  pose_tracking: {weight: 4.0, width: 0.6}
  settled: {weight: 4.0, enough: "${scaled:1.5,N}", when: seated}
  upright: {weight: 3.0, width: 0.25}
  head_tracking: {weight: 1.5, width: 1.0}
  haste: {weight: "${scaled:-80.0,s/m}", easy_weight: "${scaled:-10.0,s/m}", limit: "${scaled:0.08,m/s}"}
