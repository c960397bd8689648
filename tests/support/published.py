"""The corpus: small models and samples that other projects publish. corpus.tsv pins and credits each."""

import csv
import functools
import hashlib
import os
import urllib.request
from pathlib import Path

from harness import CACHE, ROOT

FOLDER = CACHE / "corpus"
MIRROR = Path(os.environ.get("MLPK_MIRROR", ROOT.parent / "shared"))

with Path(__file__).with_name("corpus.tsv").open() as table:
    CORPUS = {row["file"]: row for row in csv.DictReader(table, delimiter="\t")}


def models(*suffixes):
    return sorted(name for name in CORPUS if name.endswith(suffixes))


def address(entry, view="raw"):
    return f"https://github.com/{entry['repository']}/{view}/{entry['commit']}/{entry['path']}"


def digest(content):
    return hashlib.sha256(content).hexdigest()


def fetch(entries, folder, mirror, address_of=address):
    """Adds what `folder` lacks. A file under `mirror` with the right digest saves its download."""
    missing = [
        entry
        for entry in entries
        if not (path := folder / entry["file"]).exists() or digest(path.read_bytes()) != entry["sha256"]
    ]
    suffixes = {Path(entry["file"]).suffix for entry in missing}
    copies = {digest(path.read_bytes()): path for one in suffixes for path in mirror.rglob(f"*{one}")}
    for entry in missing:
        source = (
            copies[entry["sha256"]].resolve().as_uri() if entry["sha256"] in copies else address_of(entry)
        )
        with urllib.request.urlopen(source, timeout=60) as answer:
            content = answer.read()
        if digest(content) != entry["sha256"]:
            raise ValueError(f"{source} is not the file that corpus.tsv pins")
        path = folder / entry["file"]
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        draft.write_bytes(content)
        draft.replace(path)


@functools.cache
def corpus_folder():
    """Raises OSError where a download is needed and fails."""
    fetch(CORPUS.values(), FOLDER, MIRROR)
    return FOLDER
