# @package _global_
# Does training need a battery that runs down, and one that sags under load? Run it with -m.
defaults:
  - equal_budget

hydra:
  sweeper:
    params:
      seed: 0,1,2
      randomization.vin_range: "[${robot.battery.voltage},${robot.battery.voltage}],[${scaled:6.2,V},${scaled:8.4,V}]"
      randomization.vin_drop_gain_range: "[0.0,0.0],[0.0,${scaled:0.2,V/Nm}],[0.0,${scaled:0.6,V/Nm}]"

randomization:
  vin_min: ${scaled:5.0,V}
