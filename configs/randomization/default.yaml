# All that Pollen Robotics' trainer randomizes, and backlash, motor constants, build mass and the daemon's chain.
defaults:
  - none

vin_range: ["${battery:0}", "${battery:1}"]
vin_drop_gain_range: [0.0, "${scaled:0.2,V/Nm}"]
friction_scale_range: [0.9, 1.1]
damping_scale_range: [0.9, 1.1]
kt_scale_range: [0.9, 1.1]
resistance_scale_range: [0.85, 1.1]
armature_scale_range: [0.9, 1.1]
delay_range: ["${robot.delay_range.0}", "${robot.delay_range.1}"]
backlash_range: [0.009, 0.026]
encoder_bias_range: [-0.015, 0.015]
foot_friction_range: [0.7, 1.3]
trunk_mass_scale_range: [0.95, 1.05]
extra_mass_range: [0.0, "${scaled:0.08,kg}"]
trunk_com_range: ["${scaled:-0.015,m}", "${scaled:0.015,m}"]
head_com_range: ["${scaled:-0.01,m}", "${scaled:0.01,m}"]
imu_tilt_range: [0.0, 0.105]
gyro_noise: 0.03
gravity_noise: 0.01
joint_pos_noise: 0.001
joint_vel_noise: 0.25
imu_lag_share: 0.25
daemon_share: ${if_daemon:0.6}
push_speed: ${scaled:0.3,m/s}
easy: {trunk_com: 0.3, head_com: 0.3, push_speed: 0.0}
