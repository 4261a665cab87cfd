"""Run experiments from Python."""
