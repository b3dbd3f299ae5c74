# BAM servos with gear play, and the encoder behind it.
kind: BacklashEncoderBamActuator
params: xl330/m6 # a shipped fit, or a BAM JSON file
kp: null # the firmware's gain; by default the servo's usual one, 200 for the XL330
max_current: null # in the motor [A]
max_supply_current: null # from the battery [A]
joints: {} # any of the four settings above for some joints: {"*_knee": {params: xl330_metal/m6}}
