"""The case format: what clients and the server both check. It does no I/O."""
