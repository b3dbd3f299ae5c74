kind: assist
strength_range: [0.0, 1.0] # drawn for each episode, and multiplied by 1 - difficulty
