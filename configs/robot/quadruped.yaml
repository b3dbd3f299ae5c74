# Four legs on STS3215 servos.
path: quadruped/quadruped.xml
servos:
  params: sts3215/m1
  kp: 16 # Half the firmware's default, so that four feet can share the load.
battery:
  voltage: 7.4
daemon: null
