defaults:
  - velocity
  - shared/whole_gamepad@_here_
  - _self_

name: velstand
episode_s: ${scaled:10.0,s}
down_share: 0.25
tumbled_share: 0.3
unhurried_s: ${scaled:2.2,s}
longest_down_s: ${scaled:4.0,s}

critic_inputs:
  trunk_height: ${scaled:25.0,1/m}
  foot_height: ${scaled:25.0,1/m}
  is_down: 1.0
  unhurried_left: ${scaled:1.5,1/s}

rewards:
  planar_tracking: {when: up}
  planar_precision: {when: up}
  planar_miss: {when: up}
  yaw_miss: {when: up}
  progress: {when: up}
  yaw_tracking: {when: up}
  yaw_precision: {when: up}
  flight_time: {when: up}
  swing_height: {when: up}
  taking_turns: {when: up}
  standing: {when: up}
  stalling: {when: up}
  idle_steps: {when: up}
  posture: {when: up}
  head_tracking: {when: up}
  head_shake: {when: up}
  head_bounce: {when: up, weight: "${scaled:-1.3,s2/m}"}
  body_tracking: {when: up}
  foot_slip: {when: up}
  straining: {when: up}
  righting: {weight: 20.0}
  rising: {weight: 12.0}
  feet_under: {weight: 3.0}
  falling: {weight: -80.0}
  rushing: {when: getting_up, weight: -1200.0, easy_weight: -100.0, speed: 0.26, acceleration: 0.43, keeps_within: speed}
  servo_stall: {when: getting_up, weight: -35.0}
  stop_load: {when: getting_up, weight: -110.0, easy_weight: null}
  impacts: {when: getting_up, weight: "${scaled:-2.0,1/N}", above: "${scaled:10.0,N}"}
  alive: {when: up, weight: 27.0} # Being up must pay, whatever the command.
fall_penalty: 0.0

curriculum:
  threshold: 0.0
  steps: ${ticks:3_000_000}
