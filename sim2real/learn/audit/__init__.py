"""What a task's reward pays for doing nothing, found before any training."""
