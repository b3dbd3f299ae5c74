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

commands:
  stand_share: 0.26
  sideways_share: 0.16
  head_rim_share: 0.1

critic_inputs:
  trunk_height: ${scaled:25.0,1/m}
  foot_height: ${scaled:25.0,1/m}
  is_down: 1.0
  unhurried_left: ${scaled:1.5,1/s}

rewards:
  planar_tracking: {when: up}
  planar_precision: {when: up}
  planar_miss: {when: up, weight: "${scaled:-140.0,s/m}"}
  yaw_miss: {when: up, weight: "${scaled:-40.0,s}"}
  progress: {when: up}
  yaw_tracking: {when: up}
  yaw_precision: {when: up}
  flight_time: {when: up}
  swing_height: {when: up, weight: 11.0}
  taking_turns: {when: up}
  standing: {when: up}
  stalling: {when: up}
  idle_steps: {when: up}
  posture: {when: up}
  head_tracking: {when: up, weight: "${if_head:130.0}"}
  head_shake: {when: up, weight: "${scaled:-0.5,s2}"}
  head_bounce: {when: up, weight: "${scaled:-1.7,s2/m}"}
  body_tracking: # Under these pushes it otherwise stands in a crouch, and with more it steps on the spot.
    when: up
    weight: 36.0
    height_width: ${scaled:0.0042,m}
    tilt_width: 0.5
  foot_slip: {when: up}
  straining: {when: up}
  action_rate: {weight: -11.0}
  heating: {weight: -5.0}
  righting: {weight: 20.0}
  rising: {weight: 12.0}
  feet_under: {weight: 3.0}
  falling: {weight: -80.0}
  rushing: # A policy that is still learning to rise gives up under the weight that keeps the shipped one gentle.
    when: getting_up
    weight: ${if_daemon:-3500.0,-1200.0}
    easy_weight: ${if_daemon:null,-100.0}
    speed: 0.26
    acceleration: 0.4
    keeps_within: speed
  servo_stall: {when: getting_up, weight: -45.0, keeps_within: stall_s}
  jolts: {weight: -80.0}
  stop_load: {weight: -450.0}
  impacts: {when: getting_up, weight: "${scaled:-2.0,1/N}", above: "${scaled:8.0,N}"}
  alive: {when: up, weight: 52.0} # With less, it gives up rising as the penalty on rushing grows.
fall_penalty: 0.0

curriculum:
  threshold: 0.0
  steps: ${ticks:3_000_000}
