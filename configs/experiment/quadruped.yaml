# @package _global_
# The shipped quadruped. The default recipe follows its servos and its four feet, so this is the same as robot=quadruped.
defaults:
  - override /robot: quadruped
