# Pollen Robotics' Microduck. The rest is inferred from the model, so robot.path alone takes a variant.
path: microduck/${if_task:rollers,rollers,microduck}.xml
scale: ${if_task:rollers,{length:1.0,mass:1.0},null} # On its skates it is the same robot, though it stands higher.
servos:
  params: auto # Its XL330s, for as long as the model is one that they suit.
battery:
  voltage: 7.4
delay_range: [0.015, 0.03]
control_hz: 50
daemon: auto # Its own, for as long as the joints, the size, the battery and the rate are the daemon's.
