"""PPO's update of `MirrorMlp`s on a CPU, as one kernel that all threads run together."""
