"""The one run loop, for SDK, local and server runs. It needs only the base install."""
