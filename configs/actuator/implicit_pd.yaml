# @package _global_
# A PD far too stiff for explicit steps of 5 ms, within the XL330's stall torque.
defaults:
  - composed

actuator:
  drive:
    kind: PdDrive
    kp: 200.0 # [N m/rad]
    kd: 1.0 # [N m s/rad]
  clamps:
    - {kind: MaxEffortClamp, max_effort: 0.96}
  implicit:
    max_iterations: 30 # Many joints that enter and leave the clamp take more than the usual 4.
