from sqlalchemy import Column, Double, Table, Text

from evalkit.storage.tables import metadata

# Set by admins, in US dollars for a million tokens.
prices = Table(
    "prices",
    metadata,
    Column("model", Text, primary_key=True),
    Column("input", Double, nullable=False),
    Column("output", Double, nullable=False),
    Column("cached_input", Double),
    Column("cache_write", Double),
)
