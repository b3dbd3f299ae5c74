"""What is measured on a simulated robot: its own readings, constraint forces, contacts and clearances."""
