"""Remembers what `evalkit review show` displayed, so that a decision is about that content."""

import hashlib
from pathlib import Path

from evalkit.client.login import Login, home
from evalkit.domain import jsontext


class Seen:
    """The review hashes that this login last saw in one dataset."""

    def __init__(self, login: Login, dataset: str) -> None:
        self._scope = (login.url, login.token, dataset)

    def get(self, case_id: str) -> str | None:
        file = self._file(case_id)
        return file.read_text() if file.is_file() else None

    def put(self, case_id: str, review_hash: str) -> None:
        home().mkdir(mode=0o700, exist_ok=True)
        self._file(case_id).parent.mkdir(exist_ok=True)
        self._file(case_id).write_text(review_hash)

    def forget(self, case_id: str) -> None:
        self._file(case_id).unlink(missing_ok=True)

    def _file(self, case_id: str) -> Path:
        return home() / "seen" / hashlib.sha256(jsontext.dumps([self._scope, case_id])).hexdigest()
