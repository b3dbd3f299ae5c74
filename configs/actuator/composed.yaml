# @package _global_
# Any drive and clamps behind a gearbox; docs/actuators.md lists the parts. Build your own config on this one.
actuator:
  kind: ComposedActuator
  drive: null # such as {kind: PdDrive, kp: 0.55}
  clamps: [] # applied in order, such as [{kind: MaxEffortClamp, max_effort: 0.96}]
  delay_steps: 0 # physics steps, on top of randomization.delay_range
  delay_s: 0 # likewise, in seconds
  friction: ${robot.servos.params} # a servo fit to take it from, or its terms: {friction_base: 0.005, friction_viscous: 0.05}
  armature: ${robot.servos.params} # likewise, or a number [kg m^2]
  gear_play: true
  implicit: null # {} for the implicit mode, or its options
  usd: null # a USD file whose actuators become the first entries of `joints`
  joints: {} # any of the first six settings after `kind` for some joints: {"*_knee": {delay_steps: 2}}
randomization: # Only a drive with a motor has these.
  kt_scale_range: null
  resistance_scale_range: null
  vin_drop_gain_range: null
  wire_resistance_range: null
