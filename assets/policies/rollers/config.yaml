format_version: 2
task:
  name: rollers
  episode_s: 14.0
  action_scale: 0.6
  action_clip: 4.5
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
    head_command: 0.0
    body_command: 0.0
  critic_inputs: {true_twist: 5.0, true_tilt: 5.0, true_bounce: 8.0, trunk_com: 70.0, twist_error: 8.0, foot_contact: 1.0,
    foot_time: 5.0, foot_height: 50.0, trunk_height: 50.0, head_error: 3.0, conditions: 0.5}
  rewards:
    planar_tracking: {weight: 3.5, easy_weight: 2.0, when: null, keeps_within: null, width: 0.18}
    planar_precision: {weight: 2.0, easy_weight: null, when: null, keeps_within: null, width: 0.05}
    planar_miss: {weight: -55.0, easy_weight: null, when: null, keeps_within: null}
    progress: {weight: 4.0, easy_weight: null, when: null, keeps_within: null}
    yaw_tracking: {weight: 1.5, easy_weight: null, when: null, keeps_within: null, width: 0.5}
    yaw_precision: {weight: 1.5, easy_weight: null, when: null, keeps_within: null, width: 0.2}
    yaw_miss: {weight: -4.0, easy_weight: 0.0, when: null, keeps_within: null}
    flight_time: null
    swing_height: null
    taking_turns: null
    standing: {weight: 2.0, easy_weight: null, when: null, keeps_within: null}
    stalling: null
    idle_steps: null
    upright: {weight: 1.0, easy_weight: null, when: null, keeps_within: null, width: 0.3}
    posture:
      weight: 0.5
      easy_weight: 1.0
      when: null
      keeps_within: null
      kinds: {roll: 0.3, pitch: 0.5, yaw: 0.5, foot: 0.5}
      widths: {}
    head_tracking: {weight: 1.0, easy_weight: 2.5, when: null, keeps_within: null, width: 0.6}
    action_rate: {weight: -0.4, easy_weight: -0.03, when: null, keeps_within: target_rate}
    heating: {weight: -3.0, easy_weight: -0.5, when: null, keeps_within: copper_loss}
    straining: {weight: -3.0, easy_weight: 0.0, when: null, keeps_within: rms_effort, above: 0.3}
    overspeed: {weight: -20.0, easy_weight: 0.0, when: null, keeps_within: speed, above: 0.55}
    jolts: {weight: -35.0, easy_weight: 0.0, when: null, keeps_within: acceleration, above: 0.55}
    stop_load: {weight: -12.0, easy_weight: null, when: null, keeps_within: stop_force}
    foot_slip: null
    trunk_rotation: {weight: -0.02, easy_weight: null, when: null, keeps_within: null}
    crowding: {weight: -1.0, easy_weight: null, when: null, keeps_within: null, margin: 0.004}
    alive: {weight: 16.0, easy_weight: null, when: null, keeps_within: null}
  floor_rewards: false
  terminations:
    fallen: {time_out: false}
    expired: {time_out: true}
  fall_penalty: 20.0
  curriculum: {threshold: 0.4, steps: 1000000}
  commands:
    vx_range: [0.0, 0.6]
    vy_range: [0.0, 0.0]
    yaw_rate_range: [-0.9, 0.9]
    least_twist: [0.05, 0.04, 0.25]
    interval_range: [4.0, 10.0]
    stand_share: 0.2
    turn_share: 0.0
    straight_share: 0.35
    sideways_share: 0.0
    slow_share: 0.0
    head_share: 0.0
    head_limits: 0.0
    body_share: 0.0
    body_height_range: [0.0, 0.0]
    body_tilt_limit: 0.0
    rim_share: 0.1
    easy_share: 1.0
  twist_smoothing: 0.1
  command_smoothing: 1.0
  head_smoothing: 0.1
  calibrate: false
robot:
  path: microduck/rollers.xml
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
  digest: 6ddaf306465d2e32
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
  delay_range: [0.015, 0.03]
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
  push_speed: 0.15
  push_interval_range: [3.0, 6.0]
  scale_samples: {}
  builds: []
  easy: {trunk_com: 0.3, head_com: 0.3, push_speed: 0.0}
physics: {engine: aba, lanes: null, threads: 1, max_contacts: null, self_collision: true}
harness: null
algorithm:
  num_steps_per_env: 16
  num_learning_epochs: 1
  num_mini_batches: 32
  gamma: 0.985
  lam: 0.95
  clip_param: 0.4
  entropy_coef: 0.002
  max_grad_norm: 1.0
  learning_rate: 0.002
  desired_kl: 0.08
  kl_half_life: 14000000
  critic_learning_rate: 0.003
  optimizer: soap
  weight_averaging: 0.9
  init_std: 0.25
  init_head_std: 0.2
  actor_hidden: [128, 128]
  critic_hidden: [128, 128]
  symmetric: true
selection: {every_steps: 2000000, patience: 3, min_gain: 0.1}
logger: {kind: none, project: null, entity: null, group: null, mode: null}
device: cpu
num_envs: 4096
seed: 1
max_steps: 24000000
init_from: rollers
