format_version: 2
task:
  name: ball_kick
  episode_s: 2.0
  action_scale: 1.0
  action_clip: 3.0
  limit_targets: false
  observations:
    base_ang_vel: {}
    projected_gravity: {}
    joint_pos: {}
    joint_vel: {}
    actions: {}
  input_scales: {base_ang_vel: 0.5, projected_gravity: 5.0, joint_pos: 4.0, joint_vel: 0.4, actions: 1.5, twist: 0.0, head_command: 0.0,
    body_command: 0.0}
  critic_inputs: {true_twist: 5.0, foot_contact: 1.0, trunk_height: 30.0, conditions: 0.5, servo_build: 1.0, foot_height: 50.0,
    ball: 1.0, turn: 3.0}
  rewards:
    feet_down: {weight: 2.0, easy_weight: null, when: after, keeps_within: null}
    foot_slip: {weight: -0.5, easy_weight: null, when: null, keeps_within: null}
    action_rate: {weight: -0.3, easy_weight: -0.1, when: null, keeps_within: null}
    heating: {weight: -4.0, easy_weight: -1.0, when: null, keeps_within: null}
    jolts: {weight: -60.0, easy_weight: -3.0, when: null, keeps_within: acceleration, above: 0.5}
    servo_stall: {weight: -2.0, easy_weight: 0.0, when: null, keeps_within: null}
    stop_load: {weight: -18.0, easy_weight: -6.0, when: null, keeps_within: null, above: 0.15}
    impacts: {weight: -0.5, easy_weight: 0.0, when: null, keeps_within: null, above: 10.0}
    trunk_rotation: {weight: -0.02, easy_weight: null, when: null, keeps_within: null}
    crowding: {weight: -0.3, easy_weight: null, when: null, keeps_within: null, margin: 0.002}
    ball_speed: {weight: 14.0, easy_weight: null, when: null, keeps_within: null, enough: 0.9}
    turning_away: {weight: -6.0, easy_weight: -2.0, when: null, keeps_within: null}
    upright: {weight: 2.0, easy_weight: null, when: null, keeps_within: null, width: 0.25}
    posture:
      weight: 3.0
      easy_weight: null
      when: null
      keeps_within: null
      widths: {'*': 0.3}
    overspeed: {weight: -60.0, easy_weight: -5.0, when: null, keeps_within: speed, above: 0.48}
    alive: {weight: 12.0, easy_weight: null, when: null, keeps_within: null}
  floor_rewards: true
  terminations:
    fallen: {time_out: false}
    expired: {time_out: true}
  fall_penalty: 10.0
  curriculum: {threshold: 0.5, steps: 1500000}
  ball:
    radius: 0.035
    mass: 0.015
    spot: [0.09, -0.042]
  ball_spread: 0.018
  duration_s: 1.2
  handover_share: 0.8
  bends:
  - {left_hip_pitch: 0.3, left_knee: 0.3, right_hip_pitch: -0.3, right_knee: -0.3}
  - {left_knee: 0.3, left_ankle: 0.3, right_knee: -0.3, right_ankle: -0.3}
  - {left_hip_yaw: 0.08, right_hip_yaw: -0.08}
  - {neck_pitch: -0.2}
  - {head_pitch: 0.25}
  action_spread: 0.25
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
  start_tilt_range: [0.0, 0.05]
  gyro_noise: 0.03
  gravity_noise: 0.01
  joint_pos_noise: 0.001
  joint_vel_noise: 0.25
  imu_lag_share: 0.25
  daemon_share: 0.6
  push_speed: 0.1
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
physics: {engine: aba, lanes: null, threads: 1, max_contacts: null, self_collision: true}
harness: null
algorithm:
  num_steps_per_env: 16
  num_learning_epochs: 4
  num_mini_batches: 8
  gamma: 0.98
  lam: 0.95
  clip_param: 0.4
  entropy_coef: 0.002
  max_grad_norm: 1.0
  learning_rate: 0.002
  desired_kl: 0.05
  kl_half_life: null
  critic_learning_rate: 0.003
  optimizer: soap
  weight_averaging: 0.87
  init_std: 0.35
  init_head_std: 0.2
  actor_hidden: [192, 128]
  critic_hidden: [128, 128]
  symmetric: false
selection: {every_steps: 1000000, patience: 3, min_gain: 0.1}
logger: {kind: none, project: null, entity: null, group: null, mode: null}
device: cpu
num_envs: 1024
seed: 1
max_steps: 16000000
init_from: velocity
