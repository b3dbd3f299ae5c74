"""What puts a policy on a robot. This file imports nothing, for the robot's light install."""
