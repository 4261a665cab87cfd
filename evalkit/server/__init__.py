"""Starts the gateway, the services and the collector, and stops them in order."""
