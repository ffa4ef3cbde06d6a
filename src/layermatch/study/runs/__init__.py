"""Studies of runs: recordings, BOLD or both, for each participant and task."""
