"""The settings that point any OpenTelemetry SDK at a server."""

import shlex
from collections.abc import Mapping


def exporter_settings(url: str, token: str) -> dict[str, str]:
    return {
        "OTEL_EXPORTER_OTLP_ENDPOINT": url,
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{token}",
        # At the default of 128, a long conversation loses its later messages without an error.
        "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": "10000",
    }


def export_lines(variables: Mapping[str, str]) -> str:
    return "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())
