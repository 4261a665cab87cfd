"""Draft the migration that takes the last one's schema to evalkit/storage/tables."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from alembic import command
from alembic.script import Script, ScriptDirectory

from evalkit.storage import tables
from evalkit.storage.database import Database
from evalkit.storage.migrate import alembic_config, migrate


def main(name: str) -> None:
    tables.all_tables()
    with tempfile.TemporaryDirectory() as folder:
        database = Database.open(f"sqlite:///{folder}/draft.db")
        migrate(database)
        with database.read() as connection:
            config = alembic_config(connection)
            number = int(ScriptDirectory.from_config(config).get_current_head() or 0) + 1
            script = command.revision(config, name, autogenerate=True, rev_id=f"{number:04}")
    assert isinstance(script, Script)
    path = Path(script.path)
    path.write_text(re.sub(r" *# ###.*\n", "", path.read_text()))
    subprocess.run([sys.executable, "-m", "ruff", "format", path], check=True)


if __name__ == "__main__":
    main(sys.argv[1])
