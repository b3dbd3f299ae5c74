# What algorithm=ppo changes for the walk, which is learnt in a few million steps.
num_learning_epochs: 1
num_mini_batches: 24
entropy_coef: ${by_feet:${by_stiffness:0.005,0.0003},0.002}
gamma: ${decay:${by_pace:0.95,0.972}}
desired_kl: 0.1
kl_half_life: ${ticks:${by_pace:8_000_000,14_000_000}}
weight_averaging: 0.92
