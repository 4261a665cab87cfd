"""The default judge, and the LLM providers whose keys the server holds."""

import time

from sqlalchemy import Connection, delete, insert, select

from evalkit.domain.errors import Forbidden, Invalid, NotFound
from evalkit.evaluators.judge import JudgeSettings
from evalkit.rpc.v1 import judges_pb2 as pb
from evalkit.rpc.v1.options_pb2 import Empty
from evalkit.services.agents import checked_url
from evalkit.services.callers import Caller
from evalkit.services.keys import Keys
from evalkit.storage.database import Database, Record
from evalkit.storage.tables.judges import default_judge, llm_providers

_MAX_SETTING = 500


class JudgeService:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def get_default_judge(self, request: Empty, caller: Caller) -> pb.DefaultJudge:
        with self._database.read() as connection:
            settings = find_default_judge(connection)
        return pb.DefaultJudge(judge=pb.Judge(**settings._asdict()) if settings else None)

    def set_default_judge(self, request: pb.Judge, caller: Caller) -> pb.DefaultJudge:
        settings = JudgeSettings(
            _setting(request.model, "model"),
            _base_url(request.base_url, caller),
            _setting(request.effort, "effort") if request.effort else None,
        )._asdict()
        with self._database.write("default judge") as connection:
            connection.execute(delete(default_judge))
            connection.execute(insert(default_judge).values(id=1, **settings))
        return pb.DefaultJudge(judge=pb.Judge(**settings))

    def clear_default_judge(self, request: Empty, caller: Caller) -> pb.DefaultJudge:
        with self._database.write("default judge") as connection:
            connection.execute(delete(default_judge))
        return pb.DefaultJudge()

    def list_providers(self, request: Empty, caller: Caller) -> pb.ListProvidersResponse:
        with self._database.read() as connection:
            rows = connection.execute(select(llm_providers).order_by(llm_providers.c.base_url))
            return pb.ListProvidersResponse(providers=map(_message, rows))

    def add_provider(self, request: pb.AddProviderRequest, caller: Caller) -> pb.Provider:
        changes: dict[str, object] = {"updated_at": time.time_ns()}
        if request.HasField("api_key"):
            changes["api_key"] = self._keys.encrypt(request.api_key)
        statement = (
            self._database.insert(llm_providers)
            .values(base_url=_base_url(request.base_url, caller), **changes)
            .on_conflict_do_update(index_elements=["base_url"], set_=changes)
        )
        with self._database.write() as connection:
            return _message(connection.execute(statement.returning(llm_providers)).one())

    def remove_provider(self, request: pb.RemoveProviderRequest, caller: Caller) -> pb.Provider:
        url = _base_url(request.base_url, caller)
        statement = delete(llm_providers).where(llm_providers.c.base_url == url)
        with self._database.write() as connection:
            row = connection.execute(statement.returning(llm_providers)).first()
        if row is None:
            raise NotFound(f"{url} is not an LLM provider; see `evalkit llm-providers list`")
        return _message(row)


def find_default_judge(connection: Connection) -> JudgeSettings | None:
    row = connection.execute(select(default_judge)).first()
    return JudgeSettings(row.model, row.base_url, row.effort) if row else None


def provider_key(connection: Connection, keys: Keys, base_url: str) -> str | None:
    """The key for a server run's judge. The server calls no URL that an admin did not register."""
    url = base_url.rstrip("/")
    row = connection.execute(select(llm_providers).where(llm_providers.c.base_url == url)).first()
    if row is None:
        raise Forbidden(
            f"a server run's judge must be a registered LLM provider, and {url} is not; "
            f"an admin can run `evalkit llm-providers add {url} --api-key-env NAME`"
        )
    return keys.decrypt(row.api_key, f"the LLM provider {url}")


def _setting(text: str, noun: str) -> str:
    text = text.strip()
    if not (0 < len(text) <= _MAX_SETTING and text.isprintable()):
        raise Invalid(f"the judge's {noun} must be 1 to {_MAX_SETTING} printable characters")
    return text


def _base_url(text: str, caller: Caller) -> str:
    url = _setting(text, "base URL").rstrip("/")
    checked_url(url or text, caller, None)
    if "?" in url or "#" in url:
        raise Invalid("a base URL has no query; write it like https://api.openai.com/v1")
    if url.endswith("/chat/completions"):
        raise Invalid(f"give the base URL, {url.removesuffix('/chat/completions')}")
    return url


def _message(row: Record) -> pb.Provider:
    return pb.Provider(
        base_url=row.base_url, has_key=row.api_key is not None, updated_at=row.updated_at
    )
