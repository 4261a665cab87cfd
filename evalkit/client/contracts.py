"""The generated schemas, which ship in the wheel."""

from pathlib import Path


def shipped_contracts() -> list[Path]:
    packaged = Path(__file__).parents[1] / "contracts"
    # An editable install reads them where they are generated.
    folder = packaged if packaged.is_dir() else Path(__file__).parents[2] / "contracts"
    return sorted(folder.glob("*.json"))
