"""Builds the HTTP API's paths."""

from urllib.parse import quote


def path(template: str, *values: object) -> str:
    """Fill each `{}` with one path segment, whatever characters the value holds."""
    segments = (quote(str(value), safe="@", errors="replace") for value in values)
    # A segment of only dots would be resolved away before it was sent.
    return template.format(*(s if s.strip(".") else s.replace(".", "%2E") for s in segments))
