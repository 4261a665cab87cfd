"""Translates HTTP into calls on the internal services."""
