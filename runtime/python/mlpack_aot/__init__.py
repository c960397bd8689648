"""Python's view of mlpack packages."""

import json

from .manifest import FORMAT_VERSION, Manifest

__all__ = ["Manifest", "parse_manifest"]


def parse_manifest(text: str | bytes) -> Manifest:
    """Reads manifest.json. Unknown fields are ignored, and a newer format is a ValueError."""
    document = json.loads(text)
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"format_version is {version}, and this release reads up to {FORMAT_VERSION}")
    return Manifest.from_json(document)
