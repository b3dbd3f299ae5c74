# What is null is inferred from the file, so robot.path alone takes a variant. `sim2real check` shows the result.
path: microduck/microduck.xml
joints: null # those with servos, in the policy's order
home: null # a keyframe, or angles by joint: {"*_knee": 0.5}
feet: null # a site, geom or body for each
head_joints: null # those that head commands address
imu: null # a site on the trunk
forward: null # the way that the robot faces in its file: +x, -x, +y or -y
mirror: null # each joint's image: {left_knee: -right_knee, neck_pitch: neck_pitch}
