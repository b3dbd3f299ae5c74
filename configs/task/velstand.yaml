defaults:
  - velocity

name: velstand
episode_s: 8.0
down_share: 0.75
tumbled_share: 0.6
longest_down_s: 3.0

critic_inputs:
  trunk_height: 25.0
  foot_height: 25.0
  is_down: 1.0

rewards:
  planar_tracking: {when: up, easy_weight: null}
  planar_precision: {when: up}
  progress: {when: up, weight: 2.0}
  yaw_tracking: {when: up}
  yaw_precision: {when: up}
  flight_time: {when: up}
  swing_height: {when: up}
  standing: {when: up, weight: 7.0, easy_weight: null}
  idle_steps: {when: up, weight: -100.0, easy_weight: null}
  posture: {when: up}
  head_tracking: {when: up}
  foot_slip: {when: up}
  action_rate: {weight: -0.2, easy_weight: -0.05}
  righting: {weight: 6.0}
  rising: {weight: 4.0}
  feet_under: {weight: 2.0}
fall_penalty: 0.0

curriculum:
  steps: 25_000_000
