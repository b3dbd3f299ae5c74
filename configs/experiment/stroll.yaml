# @package _global_
# A slow walk with long swings, for a biped whose servos run too hot at the usual speeds. It is judged at its own.
max_steps: ${ticks:40_000_000}

selection:
  every_steps: ${ticks:1_500_000}

algorithm:
  gamma: ${decay:0.972}
  kl_half_life: ${ticks:14_000_000}

randomization:
  push_speed: ${scaled:0.1,m/s}

task:
  calibrate: true # The penalties below make it fall short of its commands.
  commands:
    vx_range: ["${scaled:-0.1,m/s}", "${scaled:0.12,m/s}"]
    vy_range: ["${scaled:-0.06,m/s}", "${scaled:0.06,m/s}"]
    yaw_rate_range: ["${scaled:-0.8,rad/s}", "${scaled:0.8,rad/s}"]
  rewards: # Turning a heavy rotor round takes more current than standing does, so steps are slow, and it may waddle.
    flight_time: {enough: "${scaled:0.2,s}", longest: "${scaled:0.47,s}"}
    swing_height: {enough: "${scaled:0.0095,m}", longest: "${scaled:0.47,s}"}
    stalling: {weight: -10.0, after: "${scaled:0.3,s}"}
    upright: {width: 0.35}
    posture: {weight: 0.1, easy_weight: 0.5}
    trunk_rotation: {weight: "${scaled:-0.005,s2}"}
    heating: {weight: -10.0, easy_weight: -1.5}
    straining: {above: 0.2}
    alive: {weight: 10.0}
  curriculum:
    steps: ${ticks:2_000_000}
