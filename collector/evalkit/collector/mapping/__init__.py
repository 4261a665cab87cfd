"""Mappings: the rules that say what a span's attributes mean."""
