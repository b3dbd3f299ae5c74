# @package _global_
# A few seconds of training, to see that everything runs.
num_envs: 64
max_steps: 2048
