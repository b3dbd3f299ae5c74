# Four legs on STS3215 servos. experiment=quadruped adds those servos and a recipe that suits it.
defaults:
  - microduck # for its keys, which leave everything to be inferred

path: quadruped/quadruped.xml
