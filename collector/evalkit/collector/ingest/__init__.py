"""The write path: receive, store and assemble."""
