"""Walk as the velocity task does, and get up after a fall."""
