"""One simulated robot to watch: steered from a browser, or filmed with no display."""
