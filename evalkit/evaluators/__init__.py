"""Scoring a run: built-in, custom and judged evaluators. It needs only the base install."""
