"""Walk blind over blocks, steps and slopes."""
