"""From overrides to results: composing configs, training runs, sweeps and benchmarks."""
