"""Serving and calling the internal gRPC contracts."""
