"""OTLP's encodings, and the spans inside them."""
