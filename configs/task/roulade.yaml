defaults:
  - shared/scripted@_here_

name: roulade
limit_targets: true
floor_rewards: false # A floor would make a hard landing cheap.
episode_s: ${scaled:5.5,s}
midway_share: 0.6
most_behind: 1.6
poses: # The tuck is near that of Pollen Robotics' trainer.
  - {time: 0.0, turned: 0.0}
  - {time: "${scaled:0.2,s}", turned: 0.0}
  - time: ${scaled:1.2,s} # crouched, with the top of the head near the floor
    turned: 0.9
    joints: {left_hip_pitch: -1.15, left_knee: 1.1, left_ankle: 1.35, neck_pitch: -1.0, head_pitch: 1.0}
  - time: ${scaled:1.8,s} # pushing off
    turned: 2.0
    joints: {left_hip_pitch: -1.3, left_knee: -0.2, left_ankle: 0.2, neck_pitch: -0.4, head_pitch: 0.9}
  - time: ${scaled:2.2,s} # over
    turned: 3.2
    joints: {left_hip_pitch: -1.15, left_knee: 0.6, left_ankle: 0.8, neck_pitch: -0.9, head_pitch: 0.9}
  - time: ${scaled:2.6,s} # on its back
    turned: 4.8
    joints: {left_hip_pitch: -1.15, left_knee: 1.25, left_ankle: 1.05, neck_pitch: -0.8, head_pitch: 0.8}
  - time: ${scaled:3.2,s} # crouched
    turned: 6.2832
    joints: {left_hip_pitch: -0.2, left_knee: 1.2, left_ankle: 1.4, neck_pitch: -0.2, head_pitch: 0.2}
  - {time: "${scaled:4.1,s}", turned: 6.2832}
  - {time: "${scaled:4.8,s}", turned: 6.2832}

input_scales:
  projected_gravity: 2.5
  joint_pos: 1.5
  head_command: 0.0 # The phase is enough for so slow a motion.
  body_command: 0.0
  twist: [3.0, 3.0, 0.0]
critic_inputs:
  roll_state: 1.0

rewards:
  roll_tracking: {weight: 10.0, width: 1.6}
  planned_pose: {weight: 2.0, width: 0.8}
  planned_height: {weight: 8.0, width: "${scaled:0.07,m}", when: landed}
  upright: {weight: 3.0, width: 0.25, when: landed}
  feet_down: {weight: 2.0, when: landed}
  posture: {weight: 3.0, widths: {"*": 0.35}, when: landed}
  body_load: {weight: "${scaled:-0.3,1/N}", when: landed}
  foot_slip: {weight: "${scaled:-1.0,s/m}", when: landed}
  on_its_head: {weight: 1.0, when: over}
  sideways: {weight: -8.0}
  airborne: {weight: -15.0, easy_weight: -4.0}
  trunk_rotation: null
  crowding: null
  stop_load: {weight: -8.0, easy_weight: 0.0, above: 0.5}
  impacts: {weight: "${scaled:-0.5,1/N}", above: "${scaled:22.0,N}"}
  overspeed: {weight: -60.0}
  jolts: {weight: -60.0}
  alive: {weight: 4.0}
fall_penalty: ${scaled:5.0,s}

curriculum:
  threshold: ${if_daemon:0.2,0.55}
  steps: ${ticks:${if_daemon:500_000,10_000_000}}
