"""Remembers what `evalkit review show` displayed, so that a decision is about that content."""

import hashlib
from pathlib import Path

from evalkit.client.api import Api
from evalkit.client.login import home
from evalkit.domain import jsontext


class Seen:
    """The review hashes that this user last saw in one dataset, under any login."""

    def __init__(self, api: Api, dataset: str) -> None:
        self._scope = (api.login.url, api.get("/api/whoami")["username"], dataset)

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
