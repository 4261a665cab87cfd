"""Styles, the script, the font and icons. Their URLs change with their content."""

import hashlib
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from evalkit.gateway.web.protection import HEADERS

_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
    ".woff2": "font/woff2",
}
_FILES = {
    file.name: file.read_bytes()
    for file in sorted(Path(__file__).with_name("static").iterdir())
    if file.suffix in _TYPES
}
_DIGEST = hashlib.sha256(b"".join(_FILES.values())).hexdigest()[:12]


def url(name: str) -> str:
    return f"/static/{name}?v={_DIGEST}"


async def serve(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _FILES:
        raise HTTPException(404)
    headers = HEADERS | {"cache-control": "public, max-age=31536000, immutable"}
    return Response(_FILES[name], headers=headers, media_type=_TYPES[Path(name).suffix])
