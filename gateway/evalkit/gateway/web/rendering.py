"""The templates, and what they may use. All that they print is escaped."""

from pathlib import Path
from typing import Any

import jinja2

from evalkit.client import pages
from evalkit.domain.exporters import export_lines, exporter_settings
from evalkit.domain.transcript import shorten
from evalkit.domain.version import VERSION
from evalkit.gateway.web import assets, formats, protection


class _Templates(jinja2.Environment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Replies are dicts, so keys come first. Loop over one with the `items` filter."""
        if type(obj) is dict and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


TEMPLATES = _Templates(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(
    export_lines=export_lines,
    exporter_settings=exporter_settings,
    asset=assets.url,
    csrf_token=protection.csrf_token,
    pages=pages,
    path=pages.path,
    version=VERSION,
)
TEMPLATES.filters.update(formats.FILTERS, shorten=shorten)


def compile_templates() -> None:
    for name in TEMPLATES.list_templates():
        TEMPLATES.get_template(name)
