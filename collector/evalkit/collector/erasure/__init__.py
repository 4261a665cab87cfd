"""Deletes runs for good: on request, and when they pass their agent's retention."""
