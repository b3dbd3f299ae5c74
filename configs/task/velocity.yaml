name: velocity
episode_s: 10.0
action_scale: 1.0
action_clip: 3.0

commands:
  vx_range: [-0.25, 0.55]
  vy_range: [-0.15, 0.15]
  yaw_rate_range: [-1.2, 1.2]
  least_twist: [0.05, 0.04, 0.25]
  interval_range: [3.0, 5.0]
  stand_share: 0.12
  turn_share: 0.12
  straight_share: 0.3
  sideways_share: 0.1
  slow_share: 0.0
  head_share: 0.5
  head_limits: 0.3
twist_smoothing: 0.06
head_smoothing: 0.1

input_scales:
  base_ang_vel: 0.5
  projected_gravity: 5.0
  joint_pos: 4.0
  joint_vel: 0.4
  actions: 1.5
  twist: [5.0, 10.0, 1.5]
  head_command: 4.0
  body_command: 0.0 # Never trained, so it must do nothing on the robot.
critic_inputs:
  true_twist: 5.0
  twist_error: 8.0
  foot_contact: 1.0
  foot_time: 5.0
  foot_height: 50.0
  trunk_height: 50.0
  head_error: 3.0
  conditions: 0.5

rewards:
  planar_tracking: {weight: 3.5, easy_weight: 2.0, width: 0.18}
  planar_precision: {weight: 2.0, width: 0.05}
  progress: {weight: 4.0}
  yaw_tracking: {weight: 1.5, width: 0.5}
  yaw_precision: {weight: 1.5, width: 0.2}
  flight_time: {weight: 3.0, enough: 0.08, longest: 0.3}
  swing_height: {weight: 2.0, enough: 0.012, longest: 0.3}
  standing: {weight: 12.0, easy_weight: 5.0}
  idle_steps: {weight: -300.0, easy_weight: -150.0}
  upright: {weight: 1.0, width: 0.224}
  posture:
    weight: 0.5
    kinds: {roll: 0.15, pitch: 0.5, yaw: 0.3, foot: 0.35} # by a joint's axis; foot is the last of a leg
    widths: {} # by name, over those: {"*_knee": 0.4}
  head_tracking: {weight: 1.0, width: 0.6}
  action_rate: {weight: -0.3, easy_weight: -0.02}
  foot_slip: {weight: -0.5}
  trunk_rotation: {weight: -0.02}
  crowding: {weight: -1.0, margin: 0.004}
fall_penalty: 15.0

curriculum:
  threshold: 0.3
  steps: 6_000_000
