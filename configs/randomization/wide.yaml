# For a robot that has not been measured. The motor ranges span the published fits of the XL330.
defaults:
  - default

vin_range: ["${battery:0,6.2}", "${battery:1,8.4}"]
vin_min: ${battery:0,5.5}
vin_drop_gain_range: [0.0, "${scaled:0.3,V/Nm}"]
friction_scale_range: [0.6, 1.6]
damping_scale_range: [0.7, 1.3]
kt_scale_range: [0.78, 1.1]
resistance_scale_range: [0.7, 1.2]
kp_scale_range: [0.85, 1.15]
armature_scale_range: [0.8, 1.2]
delay_range: ["${delay:0,0.005}", "${delay:1,0.04}"]
backlash_range: [0.0, 0.035]
encoder_bias_range: [-0.03, 0.03]
foot_friction_range: [0.5, 1.5]
trunk_mass_scale_range: [0.9, 1.1]
extra_mass_range: [0.0, "${scaled:0.12,kg}"]
trunk_com_range: ["${scaled:-0.02,m}", "${scaled:0.02,m}"]
start_tilt_range: [0.0, 0.15]
gyro_noise: 0.06
gravity_noise: 0.02
joint_pos_noise: 0.003
imu_lag_share: 0.5
push_speed: ${scaled:0.4,m/s}
easy: {trunk_com: 0.25, friction_scale: 0.3, kt_scale: 0.5, resistance_scale: 0.5, delay: 0.4, start_tilt: 0.3}
