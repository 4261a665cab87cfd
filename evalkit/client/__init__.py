"""The HTTP client that the CLI and the SDK share."""
