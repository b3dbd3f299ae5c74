# @package _global_
# What every shipped policy trains for: each build of the robot, and a delay well beyond the usual one.
randomization:
  builds: ${other_builds:}
  delay_range: ["${delay:0,0.005}", "${delay:1,0.045}"]
