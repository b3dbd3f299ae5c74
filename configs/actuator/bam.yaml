# @package _global_
# BAM servos without backlash, for comparison. Policies are still judged with it.
defaults:
  - bam_backlash@actuator

actuator:
  kind: FrictionDRBamActuator
real_actuator:
  kind: BacklashEncoderBamActuator
  params: ${actuator.params}
  kp: ${actuator.kp}
  max_current: ${actuator.max_current}
  max_supply_current: ${actuator.max_supply_current}
  impact_guard: ${actuator.impact_guard}
  joints: ${actuator.joints}
randomization:
  backlash_range: null
