"""The schema, a module for each area. A change here needs a migration: `make migration`."""

import importlib
import pkgutil

from sqlalchemy import BigInteger, Integer, MetaData, Table

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
    }
)

# SQLite numbers rows by itself only in a column declared INTEGER, which there has 64 bits.
Id = BigInteger().with_variant(Integer, "sqlite")
Time = BigInteger
"""Nanoseconds since 1970."""


def all_tables() -> list[Table]:
    """Each after those that it refers to."""
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return metadata.sorted_tables
