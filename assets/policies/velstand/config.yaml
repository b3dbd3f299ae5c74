format_version: 2
task:
  name: velstand
  episode_s: 10.0
  action_scale: 1.0
  action_clip: 3.0
  limit_targets: false
  observations:
    base_ang_vel: {}
    projected_gravity: {}
    joint_pos: {}
    joint_vel: {}
    actions: {}
  input_scales:
    base_ang_vel: 0.5
    projected_gravity: 5.0
    joint_pos: 4.0
    joint_vel: 0.4
    actions: 1.5
    twist: [5.0, 6.0, 1.2]
    head_command: 1.5
    body_command: [0.0, 0.0, 50.0, 4.0, 4.0, 0.0]
  critic_inputs: {true_twist: 5.0, true_tilt: 5.0, true_bounce: 8.0, trunk_com: 70.0, twist_error: 8.0, foot_contact: 1.0,
    foot_time: 5.0, foot_height: 25.0, trunk_height: 25.0, head_error: 3.0, conditions: 0.5, servo_build: 1.0, is_down: 1.0,
    unhurried_left: 1.5}
  rewards:
    planar_tracking: {weight: 4.0, easy_weight: null, when: up, keeps_within: null, width: 0.2}
    planar_precision: {weight: 6.0, easy_weight: null, when: up, keeps_within: null, width: 0.05}
    planar_miss: {weight: -140.0, easy_weight: null, when: up, keeps_within: null}
    progress: {weight: 4.0, easy_weight: null, when: up, keeps_within: null}
    yaw_tracking: {weight: 2.0, easy_weight: null, when: up, keeps_within: null, width: 0.6}
    yaw_precision: {weight: 2.5, easy_weight: null, when: up, keeps_within: null, width: 0.17}
    yaw_miss: {weight: -40.0, easy_weight: null, when: up, keeps_within: null}
    flight_time: {weight: 3.0, easy_weight: null, when: up, keeps_within: null, enough: 0.13, longest: 0.3}
    swing_height: {weight: 11.0, easy_weight: null, when: up, keeps_within: null, enough: 0.016, longest: 0.3}
    standing: {weight: 18.0, easy_weight: null, when: up, keeps_within: null}
    stalling: {weight: -4.0, easy_weight: null, when: up, keeps_within: null, after: 0.25}
    idle_steps: {weight: -1500.0, easy_weight: null, when: up, keeps_within: null}
    posture:
      weight: 0.3
      easy_weight: null
      when: up
      keeps_within: null
      kinds: {roll: 0.15, pitch: 0.5, yaw: 0.3, foot: 0.35}
      widths: {}
    head_tracking: {weight: 130.0, easy_weight: null, when: up, keeps_within: null, width: 1.0}
    action_rate: {weight: -11.0, easy_weight: null, when: null, keeps_within: target_rate}
    heating: {weight: -5.0, easy_weight: null, when: null, keeps_within: copper_loss}
    straining: {weight: -6.0, easy_weight: null, when: up, keeps_within: rms_effort, above: 0.32}
    overspeed: {weight: -20.0, easy_weight: 0.0, when: null, keeps_within: speed, above: 0.55}
    jolts: {weight: -80.0, easy_weight: null, when: null, keeps_within: acceleration, above: 0.56}
    stop_load: {weight: -450.0, easy_weight: null, when: null, keeps_within: stop_force}
    foot_slip: {weight: -0.5, easy_weight: null, when: up, keeps_within: null}
    trunk_rotation: {weight: -0.02, easy_weight: null, when: null, keeps_within: null}
    crowding: {weight: -1.0, easy_weight: null, when: null, keeps_within: null, margin: 0.004}
    alive: {weight: 52.0, easy_weight: null, when: up, keeps_within: null}
    tilt_tracking: {weight: 1.5, easy_weight: null, when: null, keeps_within: null, width: 0.224}
    body_tracking: {weight: 36.0, easy_weight: null, when: up, keeps_within: null, height_width: 0.0042, tilt_width: 0.5}
    head_shake: {weight: -0.5, easy_weight: null, when: up, keeps_within: null}
    head_bounce: {weight: -1.7, easy_weight: null, when: up, keeps_within: null}
    righting: {weight: 20.0, easy_weight: null, when: null, keeps_within: null}
    rising: {weight: 12.0, easy_weight: null, when: null, keeps_within: null}
    feet_under: {weight: 3.0, easy_weight: null, when: null, keeps_within: null}
    falling: {weight: -80.0, easy_weight: null, when: null, keeps_within: null}
    rushing: {weight: -3500.0, easy_weight: null, when: getting_up, keeps_within: speed, speed: 0.26, acceleration: 0.4}
    servo_stall: {weight: -45.0, easy_weight: null, when: getting_up, keeps_within: stall_s}
    impacts: {weight: -2.0, easy_weight: null, when: getting_up, keeps_within: null, above: 8.0}
  floor_rewards: false
  terminations:
    fallen: {time_out: false}
    expired: {time_out: true}
  fall_penalty: 0.0
  curriculum: {threshold: 0.0, steps: 3000000}
  pace: usual
  commands:
    vx_range: [-0.32, 0.42]
    vy_range: [-0.32, 0.32]
    yaw_rate_range: [-1.6, 1.6]
    least_twist: [0.05, 0.05, 0.25]
    interval_range: [2.5, 5.0]
    stand_share: 0.26
    turn_share: 0.08
    straight_share: 0.28
    sideways_share: 0.16
    slow_share: 0.04
    head_share: 0.5
    head_limits: 1.4
    head_rim_share: 0.1
    body_share: 0.5
    body_height_range: [-0.025, 0.0]
    body_tilt_limit: 0.2
    rim_share: 0.27
    easy_share: 1.0
  twist_smoothing: 0.05
  command_smoothing: 0.036
  head_smoothing: 0.1
  calibrate: true
  unhurried_s: 2.2
  down_share: 0.25
  tumbled_share: 0.3
  longest_down_s: 4.0
robot:
  path: microduck/microduck.xml
  joints: null
  held: []
  passive: []
  home: null
  feet: null
  head_joints: null
  imu: null
  up: null
  forward: null
  mirror: null
  scale: {length: 1.0, mass: 1.0}
  servos:
    params: {actuator: xl330, model: m6, kt: 0.36601349688984386, R: 2.8113923539223227, armature: 0.0018077432831600838,
      friction_base: 0.004771183165566, friction_viscous: 0.005359668274599504, friction_stribeck: 0.004676345799486616, dtheta_stribeck: 2.890372094130307,
      alpha: 8.683259907618984, load_friction_motor: 0.2667860954283698, load_friction_external: 8.515871897059342e-06, load_friction_motor_stribeck: 1.0722918395099123e-05,
      load_friction_external_stribeck: 0.08077928978935671, load_friction_motor_quad: 0.009972471242139415, load_friction_external_quad: 0.004902565732332559,
      q_offset: 0.0271132870444849}
    kp: null
    max_current: null
    max_supply_current: null
    impact_guard: false
    joints: {}
  battery: {voltage: 7.4, range: null}
  delay_range: [0.015, 0.03]
  control_hz: 50.0
  physics_hz: null
  daemon: microduck
  bus: null
  digest: 7adfc4cf46ff85a5
actuator:
  kind: BacklashEncoderBamActuator
  params: {actuator: xl330, model: m6, kt: 0.36601349688984386, R: 2.8113923539223227, armature: 0.0018077432831600838, friction_base: 0.004771183165566,
    friction_viscous: 0.005359668274599504, friction_stribeck: 0.004676345799486616, dtheta_stribeck: 2.890372094130307, alpha: 8.683259907618984,
    load_friction_motor: 0.2667860954283698, load_friction_external: 8.515871897059342e-06, load_friction_motor_stribeck: 1.0722918395099123e-05,
    load_friction_external_stribeck: 0.08077928978935671, load_friction_motor_quad: 0.009972471242139415, load_friction_external_quad: 0.004902565732332559,
    q_offset: 0.0271132870444849}
  kp: null
  max_current: null
  max_supply_current: null
  impact_guard: false
  joints: {}
real_actuator: null
randomization:
  vin_range: [6.5, 8.2]
  vin_min: null
  vin_drop_gain_range: [0.0, 0.2]
  wire_resistance_range: null
  friction_scale_range: [0.9, 1.1]
  frictionloss_range: null
  damping_scale_range: [0.9, 1.1]
  kt_scale_range: [0.9, 1.1]
  resistance_scale_range: [0.85, 1.1]
  kp_scale_range: null
  armature_scale_range: [0.9, 1.1]
  delay_range: [0.005, 0.05]
  delay_jitter: false
  backlash_range: [0.009, 0.026]
  encoder_bias_range: [-0.015, 0.015]
  foot_friction_range: [0.7, 1.3]
  trunk_mass_scale_range: [0.95, 1.05]
  extra_mass_range: [0.0, 0.08]
  trunk_com_range: [-0.015, 0.015]
  head_com_range: [-0.01, 0.01]
  imu_tilt_range: [0.0, 0.105]
  start_tilt_range: null
  gyro_noise: 0.03
  gravity_noise: 0.01
  joint_pos_noise: 0.001
  joint_vel_noise: 0.25
  imu_lag_share: 0.25
  daemon_share: 0.7
  push_speed: 0.56
  push_interval_range: [1.5, 4.5]
  scale_samples: {}
  builds:
  - {impact_guard: true}
  - joints:
      '*_hip_pitch': {params: xl330_metal/m6}
      '*_knee': {params: xl330_metal/m6}
      neck_pitch: {params: xl330_metal/m6}
  - joints:
      '*_hip_pitch': {params: xl330_metal/m6}
      '*_knee': {params: xl330_metal/m6}
      neck_pitch: {params: xl330_metal/m6}
    impact_guard: true
  easy: {trunk_com: 0.3, head_com: 0.3, push_speed: 0.0}
physics: {engine: auto, lanes: null, threads: 1, max_contacts: null, self_collision: true}
harness: null
algorithm:
  num_steps_per_env: 16
  num_learning_epochs: 1
  num_mini_batches: 24
  gamma: 0.985
  lam: 0.95
  clip_param: 0.4
  entropy_coef: 0.0013
  max_grad_norm: 1.0
  learning_rate: 0.002
  desired_kl: 0.01
  kl_half_life: 16000000
  critic_learning_rate: 0.003
  optimizer: soap
  weight_averaging: 0.95
  init_std: 0.1
  init_head_std: 0.1
  actor_hidden: [320, 192]
  critic_hidden: [256, 160]
  symmetric: true
selection: {every_steps: 3000000, patience: null, min_gain: 0.1}
logger: {kind: none, project: null, entity: null, group: null, mode: null}
device: cpu
num_envs: 4096
seed: 43
max_steps: 60000000
init_from: velstand
