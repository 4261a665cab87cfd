"""The user docs, and the API's reference."""

import posixpath
import re
from collections import defaultdict
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from starlette.responses import RedirectResponse, Response

from evalkit.client.manual import fill_in, manual_pages
from evalkit.domain.errors import NotFound
from evalkit.domain.jsontext import Json
from evalkit.domain.version import VERSION
from evalkit.gateway.openapi import openapi
from evalkit.gateway.releases import release
from evalkit.gateway.web.visit import Visit

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_FIRST = ("install", "try-locally", "tracing", "sdk", "cases", "evaluators", "experiments")
"""In the order that a new user needs them. The other pages follow by name."""


class Document(NamedTuple):
    html: Markup
    headings: list[tuple[str, str]]
    """The anchor and text of each section."""


async def index(visit: Visit) -> Response:
    return RedirectResponse(f"/docs/{next(iter(_titles()))}", 303)


async def page(visit: Visit, name: str) -> Response:
    name = name.removesuffix(".md")
    if name not in _titles():
        raise NotFound(f'the docs have no page "{name}"')
    # The wheel may still be being built, which only its page waits for.
    wheel_url = (
        (await release(visit.request))["wheel_url"] if "wheel_url}}" in _texts()[name] else ""
    )
    document = _document(name, visit.origin, wheel_url)
    return await visit.render(
        "docs.html", name=name, title=_titles()[name], folders=_folders(), document=document
    )


async def api_reference(visit: Visit) -> Response:
    return await visit.render("api.html", name=None, folders=_folders(), **_api())


@cache
def _texts() -> dict[str, str]:
    files = manual_pages().items()
    return {name.removesuffix(".md"): file.read_text("utf-8") for name, file in files}


@cache
def _titles() -> dict[str, str]:
    names = sorted(_texts(), key=lambda n: _FIRST.index(n) if n in _FIRST else len(_FIRST))
    headings = {name: re.search(r"^# (.+)", _texts()[name], re.MULTILINE) for name in names}
    return {name: found[1] if found else name for name, found in headings.items()}


def _folders() -> dict[str, dict[str, str]]:
    folders: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for name, title in _titles().items():
        folders[posixpath.dirname(name)][name] = title
    return dict(folders)


@lru_cache(256)
def _document(name: str, origin: str, wheel_url: str) -> Document:
    text = fill_in(_texts()[name], origin=origin, version=VERSION, wheel_url=wheel_url)
    tokens, headings = _MARKDOWN.parse(text), []
    for token, following in pairwise(tokens):
        # Tables align their columns with inline styles, which the CSP refuses.
        token.attrs.pop("style", None)
        if token.type == "heading_open":
            anchor = re.sub(r"[^\w -]", "", following.content.lower()).replace(" ", "-")
            token.attrs["id"] = anchor
            if token.tag == "h2":
                headings.append((anchor, following.content))
        for child in token.children or ():
            _drop_extension(child)
    return Document(Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})), headings)


def _drop_extension(link: Token) -> None:
    if link.type == "link_open" and "://" not in (target := str(link.attrs["href"])):
        link.attrs["href"] = re.sub(r"\.md(?=#|$)", "", target)


@cache
def _api() -> Json:
    """Operations by the noun that their path starts with."""
    document = openapi()
    groups: defaultdict[str, list[Json]] = defaultdict(list)
    for path, verbs in sorted(document["paths"].items()):
        noun = (
            path.removeprefix("/api").split("/")[1] if path.startswith("/api") else "OTLP and MCP"
        )
        groups[noun] += [{"verb": verb, "path": path, **each} for verb, each in verbs.items()]
    return {"groups": dict(groups), "schemas": document["components"]["schemas"]}
