"""From a session's spans to its ATIF trajectory. No I/O."""
