"""Self-contained pages about a run, a sweep, or a policy under stress."""
