# Every key of a robot's profile, which need only have those that differ. It is not a robot itself.
# What is null is inferred from the model. `sim2real check` shows the result.
path: ??? # the model, an MJCF or a URDF; in a profile of your own, from the profile's folder
joints: null # those that the policy drives, in its order
held: [] # those that their servos hold at home: ["*_shoulder*", "*_elbow"]
passive: [] # those without a servo
home: null # a keyframe, or angles by joint: {"*_knee": 0.5}
feet: null # a site, geom or body for each
head_joints: null # those that head commands address
imu: null # a site on the trunk
up: null # the axis of its file that points up, such as +y
forward: null # the way that the robot faces in its file: +x, -x, +y or -y
mirror: null # each joint's image: {left_knee: -right_knee, neck_pitch: neck_pitch}
scale: null # its leg length and mass as multiples of the reference robot's: {length: 2.0, mass: 8.0}

servos: # what the configs of the actuator group begin from
  params: auto # a shipped fit, a BAM JSON file, `model` for the MJCF's own actuators, or auto
  kp: null # the firmware's gain; by default the servo's usual one
  max_current: null # in the motor [A]
  max_supply_current: null # from the battery [A]
  joints: {} # any of those four for some joints: {"*_knee": {params: xl330_metal/m6}}
measured: null # how one built robot differs from its model; `sim2real fit` writes it
battery:
  voltage: ${reference:voltage} # nominal [V]
  range: null # from empty to full, if it is not a lithium-ion pack [V]
delay_range: ["${reference:delay_range.0}", "${reference:delay_range.1}"] # from a reading to its target at the servo [s]
control_hz: ${reference:control_hz}
physics_hz: null # a multiple of control_hz; by default the first from 200 on

daemon: auto # the onboard daemon: a shipped one by name, auto for one that fits, or null
bus: null # a bus map for `drive`; a shipped model has its own
