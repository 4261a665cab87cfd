"""Tells apart builds that share a version, where they could run or score a case differently."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def scoring_build() -> str:
    """The same for a clone and for the wheel made of it, whatever their line ends."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for package in ("domain", "evaluators", "harness", "runs"):
        for name in sorted(file.name for file in (root / package).glob("[!.]*.py")):
            digest.update((root / package / name).read_text("utf-8").encode())
    return digest.hexdigest()[:12]
