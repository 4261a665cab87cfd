from sqlalchemy import BigInteger, Column, Double, ForeignKey, LargeBinary, Table, Text

from evalkit.storage.tables import Id, Time, metadata

# Online scoring's rules, each with how far it has got.
rules = Table(
    "rules",
    metadata,
    Column("agent_id", Id, ForeignKey("agents.id"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("evaluators", LargeBinary, nullable=False),  # JSON
    Column("sample", Double, nullable=False),
    Column("daily_cap_usd", Double, nullable=False),
    Column("settle", Time, nullable=False),
    Column("created_at", Time, nullable=False),
    Column("cursor", Time, nullable=False),  # the `grew_at` of the last session that it passed
    Column("lease_key", Text),
    Column("free_at", Time, nullable=False),  # the end of its lease, or of its rest after a problem
    Column("problem", Text, nullable=False),
    Column("spent_day", BigInteger, nullable=False),  # days since 1970
    Column("spent_usd", Double, nullable=False),
    Column("dearest_usd", Double, nullable=False),  # that day's most for one run
)
