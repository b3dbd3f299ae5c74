# @package _global_
# A plain PD with the figures of Pollen Robotics' model, for comparison. Policies are still judged on BAM servos.
defaults:
  - bam_backlash@real_actuator

actuator:
  kind: PdActuator
  kp: 0.55 # [N m/rad]
  kd: 0.0 # [N m s/rad]
  max_effort: 0.96 # [N m]
  frictionloss: 0.0048 # [N m]
  damping: 0.053 # [N m s/rad]
  armature: 0.0018 # [kg m^2]
randomization:
  backlash_range: null
  kt_scale_range: null
  resistance_scale_range: null
  vin_drop_gain_range: null
  wire_resistance_range: null
