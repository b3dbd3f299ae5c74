"""PPO on rsl_rl, with its networks, checkpoints, logs and export."""
