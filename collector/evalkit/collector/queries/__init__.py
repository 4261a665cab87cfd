"""The read path: runs, trajectories, usage and diagnosis."""
