defaults:
  - velocity

name: velocity_rough
terrain:
  kinds: [blocks, steps, steps, slopes] # A kind that is listed twice is trained on twice as much.
  levels: 4
  step_height: 0.013 # on the highest level
  slope: 0.13
  seed: 0
promote_at: 0.55
demote_at: 0.3

commands:
  vx_range: [-0.2, 0.4]
  straight_share: 0.45
  stand_share: 0.1
  turn_share: 0.07
  sideways_share: 0.05

critic_inputs:
  ground_ahead: 100.0

rewards:
  planar_tracking: {easy_weight: null}
  flight_time: {weight: 2.0}
  swing_height: {weight: 4.0, enough: 0.025}
  standing: {weight: 7.0, easy_weight: null}
  idle_steps: null
  action_rate: {weight: -0.2, easy_weight: null}
fall_penalty: 25.0

curriculum:
  steps: 4_000_000
