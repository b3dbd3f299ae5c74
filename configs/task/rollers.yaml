defaults:
  - velocity

name: rollers
pace: usual
episode_s: ${scaled:14.0,s} # It cannot sense its speed, which takes seconds to settle.
floor_rewards: false
commands:
  vx_range: [0.0, "${scaled:0.6,m/s}"]
  vy_range: [0.0, 0.0]
  yaw_rate_range: ["${scaled:-0.9,rad/s}", "${scaled:0.9,rad/s}"]
  interval_range: ["${scaled:4.0,s}", "${scaled:10.0,s}"]
  stand_share: 0.2
  turn_share: 0.0
  straight_share: 0.35
  sideways_share: 0.0
  rim_share: 0.1
  head_share: 0.0
  head_limits: 0.0
input_scales:
  head_command: 0.0

rewards: # None for steps: a skater need not lift a foot.
  planar_miss: {weight: "${scaled:-55.0,s/m}", easy_weight: null}
  yaw_tracking: {weight: 1.5, width: "${scaled:0.5,rad/s}"}
  yaw_precision: {weight: 1.5}
  flight_time: null
  swing_height: null
  taking_turns: null
  stalling: null
  foot_slip: null
  idle_steps: null
  standing: {weight: 2.0, easy_weight: null}
  upright: {weight: 1.0, width: 0.3}
  posture: {weight: 0.5, easy_weight: 1.0, kinds: {roll: 0.3, yaw: 0.5, foot: 0.5}}
  action_rate: {weight: -0.4, easy_weight: -0.03}
  heating: {weight: -3.0}
  straining: {weight: -3.0}
  stop_load: {weight: -12.0, easy_weight: null}
  alive: {weight: 16.0, easy_weight: null}
curriculum:
  threshold: 0.4
  steps: ${ticks:1_000_000}
