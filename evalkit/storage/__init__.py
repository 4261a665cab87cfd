"""SQL tables, migrations and the connection to SQLite or PostgreSQL."""
