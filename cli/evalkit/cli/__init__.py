"""The `evalkit` command."""
