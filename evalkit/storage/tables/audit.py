from sqlalchemy import Column, LargeBinary, Table, Text

from evalkit.storage.tables import Id, Time, metadata

audit_events = Table(
    "audit_events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("at", Time, nullable=False),
    Column("username", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("details", LargeBinary),
)
