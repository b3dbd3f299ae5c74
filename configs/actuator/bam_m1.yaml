# @package _global_
# BAM's simplest fit, with constant dry friction and no gear play, for comparison. Policies are still judged on m6.
defaults:
  - bam

actuator:
  params: xl330/m1
real_actuator:
  params: xl330/m6
