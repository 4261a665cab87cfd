"""The log, on standard error: a line for people, or a JSON object, for each event."""

import json
import logging
import os
import re
from datetime import UTC, datetime
from typing import Any

from evalkit.server.settings import Settings

# Nothing logs a secret on purpose, but the text of an exception may quote one.
_SECRET_SHAPES = (
    r"(?<=://)[^/\s@]*:[^\s@]*(?=@)",
    r"(?<=[Bb]earer )[\w.~+/=-]+",
    r"\bek_[\w-]{20,}",
    r"(?<=[?&])\S*(?i:signature|token|key|password)=\S+",
)


def configure_logging(settings: Settings) -> None:
    """A record's `fields`, given through `extra`, become keys of its JSON object."""
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(settings))
    # Libraries log whole URLs below this level.
    level = logging.getLevelName(settings.log_level.upper())
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING))
    logging.getLogger("evalkit").setLevel(level)
    logging.captureWarnings(True)


class Formatter(logging.Formatter):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._as_json = settings.log_format == "json"
        known = (
            settings.secret_key,
            settings.internal_secret,
            settings.admin_password,
            os.environ.get("AWS_SECRET_ACCESS_KEY"),
        )
        self._secrets = re.compile(
            "|".join([*map(re.escape, filter(None, known)), *_SECRET_SHAPES])
        )

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = self._secrets.sub("***", record.getMessage())
        fields: dict[str, Any] = getattr(record, "fields", {})
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        trace = self._secrets.sub("***", trace)
        if not self._as_json:
            pairs = "".join(f" {name}={value}" for name, value in fields.items())
            return f"{time} {record.levelname} {record.name}: {message}{pairs}\n{trace}".rstrip()
        head = {"time": time, "level": record.levelname.lower(), "logger": record.name}
        tail = {"exception": trace} if trace else {}
        return json.dumps(head | {"message": message} | fields | tail)
