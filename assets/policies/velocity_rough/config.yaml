format_version: 2
task:
  name: velocity_rough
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
    twist: [5.0, 10.0, 1.5]
    head_command: 4.0
    body_command: 0.0
  critic_inputs: {true_twist: 5.0, true_tilt: 5.0, true_bounce: 8.0, trunk_com: 70.0, twist_error: 8.0, foot_contact: 1.0,
    foot_time: 5.0, foot_height: 50.0, trunk_height: 50.0, head_error: 3.0, conditions: 0.5, ground_ahead: 100.0}
  rewards:
    planar_tracking: {weight: 3.5, easy_weight: null, when: null, keeps_within: null, width: 0.18}
    planar_precision: {weight: 2.0, easy_weight: null, when: null, keeps_within: null, width: 0.05}
    planar_miss: {weight: -120.0, easy_weight: null, when: null, keeps_within: null}
    progress: {weight: 4.0, easy_weight: null, when: null, keeps_within: null}
    yaw_tracking: {weight: 1.5, easy_weight: null, when: null, keeps_within: null, width: 0.5}
    yaw_precision: {weight: 1.5, easy_weight: null, when: null, keeps_within: null, width: 0.2}
    yaw_miss: {weight: -4.0, easy_weight: 0.0, when: null, keeps_within: null}
    flight_time: {weight: 2.0, easy_weight: null, when: null, keeps_within: null, enough: 0.08, longest: 0.3}
    swing_height: {weight: 4.0, easy_weight: null, when: null, keeps_within: null, enough: 0.025, longest: 0.3}
    standing: {weight: 7.0, easy_weight: null, when: null, keeps_within: null}
    idle_steps: null
    upright: {weight: 1.0, easy_weight: null, when: null, keeps_within: null, width: 0.224}
    posture:
      weight: 1.5
      easy_weight: null
      when: null
      keeps_within: null
      kinds: {roll: 0.15, pitch: 0.5, yaw: 0.3, foot: 0.35}
      widths: {}
    head_tracking: {weight: 4.0, easy_weight: null, when: null, keeps_within: null, width: 0.6}
    action_rate: {weight: -0.45, easy_weight: null, when: null, keeps_within: target_rate}
    heating: {weight: -3.5, easy_weight: null, when: null, keeps_within: copper_loss}
    straining: {weight: -4.0, easy_weight: null, when: null, keeps_within: rms_effort, above: 0.3}
    overspeed: {weight: -30.0, easy_weight: null, when: null, keeps_within: speed, above: 0.52}
    jolts: {weight: -450.0, easy_weight: -450.0, when: null, keeps_within: acceleration, above: 0.56}
    stop_load: {weight: -2.0, easy_weight: 0.0, when: null, keeps_within: stop_force}
    foot_slip: {weight: -0.5, easy_weight: null, when: null, keeps_within: null}
    trunk_rotation: {weight: -0.02, easy_weight: null, when: null, keeps_within: null}
    crowding: {weight: -1.0, easy_weight: null, when: null, keeps_within: null, margin: 0.004}
    alive: {weight: 24.0, easy_weight: null, when: null, keeps_within: null}
    body_tracking: {weight: 8.0, easy_weight: null, when: null, keeps_within: null, height_width: 0.015, tilt_width: 0.35}
  floor_rewards: false
  terminations:
    fallen: {time_out: false}
    expired: {time_out: true}
  fall_penalty: 100.0
  curriculum: {threshold: 0.3, steps: 2000000}
  pace: usual
  commands:
    vx_range: [-0.2, 0.4]
    vy_range: [-0.15, 0.15]
    yaw_rate_range: [-1.2, 1.2]
    least_twist: [0.05, 0.04, 0.25]
    interval_range: [3.0, 5.0]
    stand_share: 0.1
    turn_share: 0.07
    straight_share: 0.45
    sideways_share: 0.05
    slow_share: 0.0
    head_share: 0.5
    head_limits: 0.3
    body_share: 0.0
    body_height_range: [0.0, 0.0]
    body_tilt_limit: 0.0
    rim_share: 0.15
    easy_share: 1.0
  twist_smoothing: 0.06
  command_smoothing: 1.0
  head_smoothing: 0.1
  calibrate: false
  terrain:
    kinds: [blocks, steps, steps, slopes]
    levels: 4
    step_height: 0.013
    slope: 0.13
    seed: 0
    size: 1.0
  promote_at: 0.55
  demote_at: 0.3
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
  delay_range: [0.005, 0.045]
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
  daemon_share: 0.6
  push_speed: 0.2
  push_interval_range: [3.0, 6.0]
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
  gamma: 0.98
  lam: 0.95
  clip_param: 0.4
  entropy_coef: 0.002
  max_grad_norm: 1.0
  learning_rate: 0.002
  desired_kl: 0.03
  kl_half_life: 16000000
  critic_learning_rate: 0.003
  optimizer: soap
  weight_averaging: 0.95
  init_std: 0.14
  init_head_std: 0.2
  actor_hidden: [256, 160]
  critic_hidden: [192, 128]
  symmetric: true
selection: {every_steps: 3000000, patience: null, min_gain: 0.1}
logger: {kind: none, project: null, entity: null, group: null, mode: null}
device: cpu
num_envs: 4096
seed: 0
max_steps: 48000000
init_from: velocity_rough
