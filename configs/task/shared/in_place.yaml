# What the tasks that stay on one spot share. It is not a task itself.
action_scale: 1.0
action_clip: 3.0

input_scales:
  base_ang_vel: 0.5
  projected_gravity: 5.0
  joint_pos: 2.0
  joint_vel: 0.3
  actions: 1.0
  twist: 0.0 # A block that is never trained must do nothing on the robot.
  head_command: 0.0
  body_command: 0.0
critic_inputs:
  true_twist: 5.0
  foot_contact: 1.0
  trunk_height: 30.0
  conditions: 0.5

rewards:
  feet_down: {weight: 1.0}
  foot_slip: {weight: -3.0}
  action_rate: {weight: -0.5, easy_weight: -0.1}
  trunk_rotation: {weight: -0.05}
  crowding: {weight: -1.0, margin: 0.002}
fall_penalty: 10.0

curriculum:
  threshold: 0.6
  steps: 4_000_000
