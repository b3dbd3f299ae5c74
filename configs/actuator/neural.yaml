# @package _global_
# A learnt drive: actuator=neural actuator.drive.network=FILE.onnx
defaults:
  - composed

actuator:
  drive:
    kind: NeuralDrive
    network: ???
randomization:
  kp_scale_range: null
