# @package _global_
# A PID within the XL330's torque and speed, behind its gearbox.
defaults:
  - composed

actuator:
  drive:
    kind: PidDrive
    kp: 0.55 # [N m/rad]
    kd: 0.045 # [N m s/rad]
    ki: 0.5 # [N m/(rad s)]
    integral_max: 0.1 # [rad s]
  clamps:
    - {kind: DcMotorClamp, saturation_effort: 0.96, velocity_limit: 20.0}
