"""The Harness API: its contract, its client, and the run loop's agent that uses them."""
