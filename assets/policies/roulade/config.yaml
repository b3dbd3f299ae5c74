format_version: 2
task:
  name: roulade
  episode_s: 5.5
  action_scale: 1.0
  action_clip: 3.0
  limit_targets: true
  observations:
    base_ang_vel: {}
    projected_gravity: {}
    joint_pos: {}
    joint_vel: {}
    actions: {}
  input_scales:
    base_ang_vel: 0.5
    projected_gravity: 2.5
    joint_pos: 1.5
    joint_vel: 0.3
    actions: 1.0
    twist: [3.0, 3.0, 0.0]
    head_command: 0.0
    body_command: 0.0
  critic_inputs: {true_twist: 5.0, foot_contact: 1.0, trunk_height: 30.0, conditions: 0.5, servo_build: 1.0, roll_state: 1.0}
  rewards:
    feet_down: {weight: 2.0, easy_weight: null, when: landed, keeps_within: null}
    foot_slip: {weight: -1.0, easy_weight: null, when: landed, keeps_within: null}
    action_rate: {weight: -0.3, easy_weight: -0.1, when: null, keeps_within: target_rate}
    heating: {weight: -2.0, easy_weight: -1.0, when: null, keeps_within: copper_loss}
    jolts: {weight: -60.0, easy_weight: 0.0, when: null, keeps_within: acceleration, above: 0.55}
    servo_stall: {weight: -2.0, easy_weight: 0.0, when: null, keeps_within: stall_s}
    stop_load: {weight: -8.0, easy_weight: 0.0, when: null, keeps_within: stop_force, above: 0.5}
    impacts: {weight: -0.5, easy_weight: 0.0, when: null, keeps_within: impact, above: 22.0}
    trunk_rotation: null
    crowding: null
    straining: {weight: -2.0, easy_weight: 0.0, when: null, keeps_within: rms_effort, above: 0.36}
    overspeed: {weight: -60.0, easy_weight: 0.0, when: null, keeps_within: speed, above: 0.52}
    roll_tracking: {weight: 10.0, easy_weight: null, when: null, keeps_within: null, width: 1.6}
    planned_pose: {weight: 2.0, easy_weight: null, when: null, keeps_within: null, width: 0.8}
    planned_height: {weight: 8.0, easy_weight: null, when: landed, keeps_within: null, width: 0.07}
    upright: {weight: 3.0, easy_weight: null, when: landed, keeps_within: null, width: 0.25}
    posture:
      weight: 3.0
      easy_weight: null
      when: landed
      keeps_within: null
      widths: {'*': 0.35}
    body_load: {weight: -0.3, easy_weight: null, when: landed, keeps_within: null}
    on_its_head: {weight: 1.0, easy_weight: null, when: over, keeps_within: null}
    sideways: {weight: -8.0, easy_weight: null, when: null, keeps_within: null}
    airborne: {weight: -15.0, easy_weight: -4.0, when: null, keeps_within: null}
    alive: {weight: 4.0, easy_weight: null, when: null, keeps_within: null}
  floor_rewards: false
  terminations:
    fallen: {time_out: false}
    expired: {time_out: true}
  fall_penalty: 5.0
  curriculum: {threshold: 0.2, steps: 500000}
  midway_share: 0.6
  stance_spread: 0.25
  poses:
  - time: 0.0
    turned: 0.0
    joints: {}
  - time: 0.2
    turned: 0.0
    joints: {}
  - time: 1.2
    turned: 0.9
    joints: {left_hip_pitch: -1.15, left_knee: 1.1, left_ankle: 1.35, neck_pitch: -1.0, head_pitch: 1.0}
  - time: 1.8
    turned: 2.0
    joints: {left_hip_pitch: -1.3, left_knee: -0.2, left_ankle: 0.2, neck_pitch: -0.4, head_pitch: 0.9}
  - time: 2.2
    turned: 3.2
    joints: {left_hip_pitch: -1.15, left_knee: 0.6, left_ankle: 0.8, neck_pitch: -0.9, head_pitch: 0.9}
  - time: 2.6
    turned: 4.8
    joints: {left_hip_pitch: -1.15, left_knee: 1.25, left_ankle: 1.05, neck_pitch: -0.8, head_pitch: 0.8}
  - time: 3.2
    turned: 6.2832
    joints: {left_hip_pitch: -0.2, left_knee: 1.2, left_ankle: 1.4, neck_pitch: -0.2, head_pitch: 0.2}
  - time: 4.1
    turned: 6.2832
    joints: {}
  - time: 4.8
    turned: 6.2832
    joints: {}
  most_behind: 1.6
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
  push_speed: 0.0
  push_interval_range: [3.0, 6.0]
  scale_samples: {}
  builds: []
  easy: {trunk_com: 0.3, head_com: 0.3, push_speed: 0.0}
physics: {engine: auto, lanes: null, threads: 1, max_contacts: null, self_collision: true}
harness: null
algorithm:
  num_steps_per_env: 16
  num_learning_epochs: 1
  num_mini_batches: 32
  gamma: 0.98
  lam: 0.95
  clip_param: 0.4
  entropy_coef: 0.001
  max_grad_norm: 1.0
  learning_rate: 0.002
  desired_kl: 0.08
  kl_half_life: 14000000
  critic_learning_rate: 0.003
  optimizer: soap
  weight_averaging: 0.9
  init_std: 0.2
  init_head_std: 0.2
  actor_hidden: [128, 128]
  critic_hidden: [128, 128]
  symmetric: true
selection: {every_steps: 2000000, patience: 3, min_gain: 0.1}
logger: {kind: none, project: null, entity: null, group: null, mode: null}
device: cpu
num_envs: 4096
seed: 0
max_steps: 16000000
init_from: policy.onnx
