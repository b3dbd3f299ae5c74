# ${scaled:0.3,m/s} is 0.3 m/s on the reference robot, and scales with another. docs/robots.md lists the other resolvers.
defaults:
  - _self_
  - algorithm: ppo # Before task, which Hydra then knows when this group's own defaults name it.
  - task: velocity
  - robot/shared/keys@robot
  - robot: microduck
  - randomization: default
  - actuator: bam_backlash # After randomization, because it drops the ranges that its servos do not have.
  - physics: auto
  - harness: none
  - logger: tensorboard
  - optional recipe: ${task} # what that task changes in the other groups
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

device: cpu
num_envs: 4096
seed: 0
max_steps: ${ticks:30_000_000} # of all environments together
run_dir: null # by default a new folder under runs/
resume: false # a run folder, or true for run_dir
init_from: null # a run folder, an ONNX file or a task's name, whose policy the actor begins as
real_actuator: null # what policies are judged on, if not the actuator that they train on

selection:
  every_steps: ${ticks:${by_pace:1_000_000,2_000_000}} # between evaluations and checkpoints
  patience: ${by_pace:3,2} # End after this many passing evaluations in a row without a clear gain.
  min_gain: 0.1

hydra:
  output_subdir: null
  job:
    chdir: false
