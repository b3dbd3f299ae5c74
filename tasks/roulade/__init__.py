"""Roll forward over the head, and back onto the feet."""
