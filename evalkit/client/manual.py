"""The user docs, which ship in the wheel. The server shows them, and skills carry a copy."""

from pathlib import Path


def manual_pages() -> dict[str, Path]:
    """Each Markdown file by its path in the docs, such as `install.md`."""
    packaged = Path(__file__).parents[1] / "manual"
    # An editable install reads them where they are written.
    folder = packaged if packaged.is_dir() else Path(__file__).parents[2] / "docs" / "user"
    return {file.relative_to(folder).as_posix(): file for file in sorted(folder.rglob("*.md"))}


def fill_in(text: str, *, origin: str, version: str, wheel_url: str) -> str:
    for name, value in {"origin": origin, "version": version, "wheel_url": wheel_url}.items():
        text = text.replace(f"{{{{{name}}}}}", value)
    return text
