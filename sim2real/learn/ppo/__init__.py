"""PPO for feed-forward and recurrent actors, with its networks, losses and optimizer."""
