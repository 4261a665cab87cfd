"""Trace files in and out, on the base install, which has no protobuf."""
