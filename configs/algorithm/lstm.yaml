# PPO with an actor that remembers. Its policy needs model_api 2 on the robot.
defaults:
  - ppo
  - _self_
  - override tuned@_here_: null

lstm_hidden: 64 # the memory's width
symmetric: false
optimizer: adam
