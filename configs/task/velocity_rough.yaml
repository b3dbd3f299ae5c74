defaults:
  - velocity

name: velocity_rough
pace: usual
episode_s: ${scaled:10.0,s}
terrain:
  kinds: [blocks, steps, steps, slopes] # A kind that is listed twice is trained on twice as much.
  levels: 4
  step_height: ${scaled:0.013,m} # on the highest level
  slope: 0.13
  size: ${scaled:1.0,m}
  seed: 0
promote_at: 0.55
demote_at: 0.3

commands:
  vx_range: ["${scaled:-0.2,m/s}", "${scaled:0.4,m/s}"]
  interval_range: ["${scaled:3.0,s}", "${scaled:5.0,s}"]
  straight_share: 0.45
  stand_share: 0.1
  turn_share: 0.07
  sideways_share: 0.05
twist_smoothing: ${smoothing:0.06}

critic_inputs:
  ground_ahead: ${scaled:100.0,1/m}

rewards:
  planar_tracking: {easy_weight: null}
  flight_time: {weight: 2.0}
  swing_height: {weight: 4.0, enough: "${scaled:0.025,m}"}
  standing: {weight: 7.0, easy_weight: null}
  stalling: {weight: "${if_ankle_roll:-4.0}"}
  idle_steps: null
  posture: {weight: "${if_daemon:1.5,${by_feet:0.5,1.5}}", easy_weight: null}
  head_tracking: {weight: "${if_head:${if_daemon:4.0,1.0}}", easy_weight: null}
  body_tracking: # Otherwise it stands in a deep crouch, from which no other policy can take over.
    weight: ${if_daemon:8.0,null}
    height_width: ${scaled:0.015,m}
    tilt_width: 0.35
  planar_miss: {weight: "${scaled:${if_daemon:-120.0,-90.0},s/m}", easy_weight: null}
  action_rate: {weight: -0.45, easy_weight: null}
  heating: {weight: -3.5, easy_weight: null}
  straining: {weight: -4.0, easy_weight: null}
  overspeed: {weight: -30.0, easy_weight: null, above: 0.52}
  jolts: {weight: -450.0, easy_weight: "${if_daemon:-450.0,-20.0}", above: 0.56}
  alive: {weight: 24.0, easy_weight: null}
floor_rewards: false # A floor would make a stubbed toe cheap.
fall_penalty: ${scaled:${if_daemon:100.0,35.0},s}

curriculum:
  steps: ${ticks:${if_daemon:2_000_000,12_000_000}}
