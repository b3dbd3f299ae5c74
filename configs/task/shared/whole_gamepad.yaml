# What the shipped walkers change in the velocity task: all that a gamepad can ask, exactly and gently.
pace: usual
episode_s: ${scaled:8.0,s}
floor_rewards: false # A floor would make a miss, or one violent moment, cheap.
commands:
  vx_range: ["${scaled:-0.32,m/s}", "${scaled:0.42,m/s}"]
  vy_range: ["${scaled:-0.32,m/s}", "${scaled:0.32,m/s}"]
  yaw_rate_range: ["${scaled:-1.6,rad/s}", "${scaled:1.6,rad/s}"]
  least_twist: ["${scaled:0.05,m/s}", "${scaled:0.05,m/s}", "${scaled:0.25,rad/s}"]
  interval_range: ["${scaled:2.5,s}", "${scaled:5.0,s}"]
  stand_share: 0.22
  turn_share: 0.08
  straight_share: 0.28
  sideways_share: 0.14
  rim_share: 0.27
  slow_share: 0.04
  head_share: 0.5
  head_limits: 1.4
  head_rim_share: 0.2
  body_share: 0.5
  body_height_range: ["${scaled:-0.025,m}", 0.0]
  body_tilt_limit: 0.2
twist_smoothing: ${smoothing:0.05}
command_smoothing: ${smoothing:0.036}
calibrate: true
input_scales:
  twist: ["${scaled:5.0,s/m}", "${scaled:6.0,s/m}", "${scaled:1.2,s}"]
  head_command: 1.5
  body_command: [0.0, 0.0, "${scaled:50.0,1/m}", 4.0, 4.0, 0.0]
critic_inputs:
  servo_build: 1.0
rewards:
  planar_tracking: {weight: 4.0, easy_weight: null, width: "${scaled:0.2,m/s}"}
  planar_precision: {weight: 6.0, width: "${scaled:0.05,m/s}"}
  planar_miss: {weight: "${scaled:-125.0,s/m}", easy_weight: null}
  progress: {weight: 4.0}
  yaw_tracking: {weight: 2.0, width: "${scaled:0.6,rad/s}"}
  yaw_precision: {weight: 2.5, width: "${scaled:0.17,rad/s}"}
  yaw_miss: {weight: "${scaled:-33.0,s}", easy_weight: null}
  swing_height: {weight: 9.0, enough: "${scaled:0.016,m}"}
  flight_time: {easy_weight: null, enough: "${scaled:0.13,s}"}
  upright: {weight: null}
  tilt_tracking: {weight: 1.5, width: 0.224}
  body_tracking: # With less weight on the height it stands in a crouch, where a push is easier to take.
    weight: 30.0
    height_width: ${scaled:0.007,m}
    tilt_width: 0.35
  standing: {weight: 18.0, easy_weight: null}
  idle_steps: {weight: "${scaled:-1500.0,1/m}", easy_weight: null}
  posture: {weight: 0.3, easy_weight: null}
  head_tracking: {weight: "${if_head:55.0}", easy_weight: null, width: 1.0}
  head_shake: {weight: "${scaled:-0.4,s2}"}
  head_bounce: {weight: "${scaled:-0.7,s2/m}"}
  action_rate: {weight: -2.4, easy_weight: null}
  heating: {weight: -6.0, easy_weight: null}
  straining: {weight: -6.0, easy_weight: null, above: 0.32}
  jolts: {weight: -50.0, easy_weight: null, above: 0.56}
  stop_load: {weight: -400.0, easy_weight: null} # A wide side step otherwise throws the hips against their stops.
  alive: {weight: 25.0, easy_weight: null}
