# @package _global_
# A learnt drive: actuator=neural actuator.drive.network=FILE.onnx
defaults:
  - composed

actuator:
  drive:
    kind: NeuralDrive
    network: ???
    dt: null # the step that it was made for [s]; by default as its file says, or else 0.005
randomization:
  kp_scale_range: null
