"""What several tasks share, and users' tasks need not."""
