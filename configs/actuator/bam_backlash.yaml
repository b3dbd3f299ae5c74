# BAM servos with backlash and an output-side encoder. By default they are the robot's own.
kind: BacklashEncoderBamActuator
params: ${robot.servos.params} # a shipped fit, or a BAM JSON file
kp: ${robot.servos.kp} # the firmware's gain; by default the servo's usual one, 200 for the XL330
max_current: ${robot.servos.max_current} # in the motor [A]
max_supply_current: ${robot.servos.max_supply_current} # from the battery [A]
impact_guard: false # the special firmware of newer XL330s
joints: {} # over the robot's own; any of the first four settings for some joints: {"*_knee": {params: xl330_metal/m6}}
