"""Every release's store must open whole. `make kept-store` writes this version's.

A failure after a release calls for a migration, never for writing that release's store again.
"""

import json
import shutil

import pytest

from evalkit.domain.version import VERSION
from tests.support import sample_store
from tests.support.server import Server, eventually

RELEASES = sorted({VERSION, *(folder.name for folder in sample_store.KEPT.glob("*"))})


def known(now, then):
    """`now`, less the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: known(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known, now, then))
    return now


@pytest.mark.parametrize("release", RELEASES)
def test_a_store_that_a_release_wrote_gives_the_same_answers(
    release, new_database, shell, tmp_path
):
    kept = sample_store.KEPT / release
    assert kept.is_dir(), "run `make kept-store`"
    then = json.loads((kept / "answers.json").read_text())
    server = Server(tmp_path, url := new_database(), EVALKIT_SECRET_KEY=sample_store.SECRET_KEY)
    if url:
        assert shell("json", server, "restore", kept / "store.backup")["unreadable_keys"] == 0
    else:
        shutil.unpack_archive(kept / "data.tar.xz", tmp_path, filter="data")
    with server:
        # A later engine reads history again, which must change nothing but its own progress.
        route = f"/api/agents/{sample_store.AGENT}/mappings"
        eventually(lambda: sample_store.answers(server, [route])[route]["rereading"]["finished"])
        del then[route]["rereading"]
        assert known(sample_store.answers(server, then), then) == then
