"""Receives OTLP, assembles sessions and maps them to trajectories."""
