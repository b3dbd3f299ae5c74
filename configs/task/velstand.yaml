defaults:
  - velocity

name: velstand
episode_s: ${scaled:8.0,s}
down_share: 0.75
tumbled_share: 0.6
longest_down_s: ${scaled:3.0,s}
twist_smoothing: ${smoothing:0.06}

critic_inputs:
  trunk_height: ${scaled:25.0,1/m}
  foot_height: ${scaled:25.0,1/m}
  is_down: 1.0

rewards:
  planar_tracking: {when: up, easy_weight: null}
  planar_precision: {when: up}
  progress: {when: up, weight: 2.0}
  yaw_tracking: {when: up}
  yaw_precision: {when: up}
  flight_time: {when: up}
  swing_height: {when: up, weight: 2.0}
  taking_turns: {when: up}
  standing: {when: up, weight: 7.0, easy_weight: null}
  stalling: {when: up, weight: "${if_ankle_roll:-4.0}"}
  idle_steps: {when: up, weight: "${scaled:-100.0,1/m}", easy_weight: null}
  posture: {when: up, easy_weight: null}
  head_tracking: {when: up, easy_weight: null}
  foot_slip: {when: up}
  action_rate: {weight: -0.2, easy_weight: -0.05}
  righting: {weight: 6.0}
  rising: {weight: 4.0}
  feet_under: {weight: 2.0}
fall_penalty: 0.0

curriculum:
  steps: ${ticks:25_000_000}
