"""The internal gRPC services, which hold the rules on who may do what."""
