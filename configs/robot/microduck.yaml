path: microduck/microduck.xml
home: home
feet: [left_foot, right_foot]
head_joints: [neck_pitch, head_pitch, head_yaw, head_roll]
