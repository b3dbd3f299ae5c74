# What the tasks that stay on one spot share. It is not a task itself.
defaults:
  - usual@_here_
  - _self_

action_scale: ${by_stiffness:1.0,0.2} # A target must cover the motion, and what the servo gives way under its load.
action_clip: ${by_stiffness:3.0,6.0} # Smaller actions must still reach as far as a joint moves.

input_scales:
  base_ang_vel: ${scaled:0.5,s}
  projected_gravity: 5.0
  joint_pos: 2.0
  joint_vel: ${scaled:0.3,s}
  actions: 1.0
  twist: 0.0 # A block that is never trained must do nothing on the robot.
  head_command: 0.0
  body_command: 0.0
critic_inputs:
  true_twist: ${scaled:5.0,s/m}
  foot_contact: 1.0
  trunk_height: ${scaled:30.0,1/m}
  conditions: 0.5
  servo_build: 1.0

rewards:
  feet_down: {weight: 1.0}
  foot_slip: {weight: "${scaled:-3.0,s/m}"}
  action_rate: {weight: -0.7, easy_weight: -0.1}
  heating: {weight: -4.0, easy_weight: -1.0}
  jolts: {weight: -5.0, easy_weight: 0.0, above: 0.45}
  servo_stall: {weight: -2.0, easy_weight: 0.0}
  stop_load: {weight: -18.0, easy_weight: -6.0, above: 0.15} # A seat or a bow may rest on a stop.
  impacts: {weight: "${scaled:-0.5,1/N}", easy_weight: 0.0, above: "${scaled:10.0,N}"}
  trunk_rotation: {weight: "${scaled:-0.05,s2}"}
  crowding: {weight: -1.0, margin: "${scaled:0.002,m}"}
fall_penalty: ${scaled:10.0,s}

curriculum:
  threshold: 0.6
  steps: ${ticks:4_000_000}
