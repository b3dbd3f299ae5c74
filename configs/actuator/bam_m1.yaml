# @package _global_
# BAM's simplest fit, with constant dry friction and no backlash, for comparison. Policies are still judged on the robot's own.
defaults:
  - bam

actuator:
  params: ${fit:m1}
real_actuator:
  params: ${robot.servos.params}
