"""Writes the first inputs of a fuzz target: seeds.py NAME FOLDER

Each file *_seeds.py beside this one has SEEDS, which gives for some targets' names a function that yields
their inputs as bytes. Its argument is an empty folder to work in.
"""

import hashlib
import importlib
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main(name: str, folder: Path) -> None:
    sys.path += [str(HERE.parent / "support"), str(HERE.parent / "conformance")]
    makers = {}
    for path in HERE.glob("*_seeds.py"):
        makers |= importlib.import_module(path.stem).SEEDS
    with tempfile.TemporaryDirectory() as scratch:
        seeds = set(makers[name](Path(scratch)))
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (folder / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)
    print(f"{name}: {len(seeds)} seeds")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
