"""Keep a store that this version wrote, with its API's answers, for later versions to open."""

import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from evalkit.domain.version import VERSION
from tests.support import sample_store
from tests.support.server import EVALKIT, Server, clean_environment


def main():
    kept = sample_store.KEPT / VERSION
    with tempfile.TemporaryDirectory() as folder:
        with Server(folder, EVALKIT_SECRET_KEY=sample_store.SECRET_KEY) as server:
            answers = sample_store.answers(server, sample_store.fill(server))
            server.stop()
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir(parents=True)
        with tarfile.open(kept / "data.tar.xz", "w:xz") as archive:
            archive.add(server.data_dir, "data", filter=_without_owner)
        backup = [EVALKIT, "admin", "backup", "store.backup", "--data-dir", server.data_dir]
        subprocess.run(backup, cwd=kept, env=clean_environment() | server.environment, check=True)
    Path(kept, "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    main()
