defaults:
  - _self_
  - optional tuned@_here_: ${task} # Here, and not in the task's recipe, so that a file which extends this one wins.

num_steps_per_env: ${ticks:8}
num_learning_epochs: 2
num_mini_batches: 12
gamma: ${decay:0.97}
lam: ${decay:0.95}
clip_param: 0.4
entropy_coef: ${by_feet:${by_stiffness:0.002,0.0003},0.002} # Noise that lasts uses up the speed of stiff servos.
max_grad_norm: 1.0
learning_rate: 2.0e-3
desired_kl: 0.06
kl_half_life: null
critic_learning_rate: 3.0e-3
optimizer: soap
weight_averaging: 0.87
init_std: ${by_stiffness:0.75,0.6} # in actions, so it shrinks with task.action_scale too
init_head_std: 0.2
actor_hidden: [128, 128]
critic_hidden: [128, 128]
symmetric: auto # true if the robot's sides are close
