"""Runs clang-format and clang-tidy on C and C++, ruff on Python, and mypy on the Python that ships.

A clean clang-tidy result is remembered outside the checkout, under a digest of everything that it depends
on: the tool, its configuration, the compiler's flags and every file that the source includes.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlpack-aot" / "clang-tidy"
EXAMPLE_PACKAGE = BUILD / "lint"
STORED_PACKAGES = BUILD / "lint-stored"
TASK_PACKAGES = BUILD / "lint-tasks"
SOURCES = (".c", ".cpp")
HEADERS = (".h", ".hpp")
INCLUDE_FOLDERS = (
    ROOT,
    ROOT / "runtime/core/include",
    ROOT / "runtime/core/extras",
    ROOT / "runtime/loader/include",
    ROOT / "runtime/jit/include",
    ROOT / "packager/prelude",
    EXAMPLE_PACKAGE / "include",
    STORED_PACKAGES / "include",
    *(TASK_PACKAGES / name / "include" for name in ("minilm", "smol", "whisper")),
)


@dataclass(frozen=True)
class Unit:
    """A file with the command that compiles it."""

    path: Path
    arguments: tuple[str, ...]

    @property
    def is_batch(self) -> bool:
        """Whether it includes several sources, which the build compiles as one."""
        return self.path.parent.name == "Unity"


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, text=True, stdout=subprocess.PIPE).stdout


def project_files(paths: Sequence[Path]) -> list[Path]:
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *paths)
    return sorted({ROOT / name for name in names.split("\0") if (ROOT / name).is_file()})


def built_units() -> dict[Path, Unit]:
    """By source. Files that the build compiles as one are checked as one."""
    units = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        # Without precompiled headers, as GCC builds.
        command = re.sub(r" -Xclang -include(-pch)? -Xclang \S+", "", entry["command"])
        unit = Unit(Path(entry["file"]), tuple(shlex.split(command)))
        for name in re.findall(r'#include "(.*)"', unit.path.read_text()) if unit.is_batch else [unit.path]:
            units[Path(name)] = unit
    return units


def unbuilt_unit(path: Path) -> Unit:
    """A file that only packages or tests compile. It may include the header of an unpacked package."""
    is_cpp = path.suffix in (".cpp", ".hpp") or "\nnamespace " in path.read_text()
    language = ("clang++-19", "-xc++", "-std=c++20") if is_cpp else ("clang-19", "-xc", "-std=gnu99")
    # Generated kernels define the vector width before they include the prelude.
    flags = ("-DMLPK_LANES=4", *(f"-I{folder}" for folder in INCLUDE_FOLDERS))
    if path.stem.endswith("_dsp"):  # its assembly is for Arm's DSP extension
        flags += ("--target=thumbv7em-none-eabi", "-ffreestanding")
    return Unit(path, (*language, *flags, "-c", str(path)))


def unpack_packages() -> None:
    mlpack = BUILD / "bin/mlpack"
    package = BUILD / "digits.mlpk"
    output_of(mlpack, "build", "examples/digits/digits.onnx", "--no-vectors", "-o", package)
    output_of(mlpack, "extract", package, "-C", EXAMPLE_PACKAGE)
    for stored in sorted(ROOT.glob("tests/compatibility/*/*.mlpk")):
        output_of(mlpack, "extract", stored, "-C", STORED_PACKAGES)
    output_of(sys.executable, "tests/support/folders.py", TASK_PACKAGES)


def write_database(units: Sequence[Unit], folder: Path) -> Path:
    entries = [{"directory": str(BUILD), "file": str(u.path), "arguments": u.arguments} for u in units]
    database = folder / "compile_commands.json"
    database.write_text(json.dumps(entries))
    return database


def scan_includes(units: Sequence[Unit], folder: Path) -> dict[Path, list[Path]]:
    """Every file that each unit reads. A unit that does not preprocess is left out, and fails later."""
    database = write_database(units, folder)
    command = ["clang-scan-deps-19", "-format=experimental-full", f"-compilation-database={database}"]
    scan = subprocess.run(command, check=False, text=True, capture_output=True)
    if not scan.stdout and len(units) > 1:
        half = len(units) // 2
        return scan_includes(units[:half], folder) | scan_includes(units[half:], folder)
    return {
        Path(step["input-file"]): sorted({Path(os.path.normpath(name)) for name in step["file-deps"]})
        for unit in json.loads(scan.stdout or "{}").get("translation-units", [])
        for step in unit["commands"]
    }


@functools.cache
def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def cache_entry(unit: Unit, includes: Sequence[Path], version: str) -> Path:
    configurations = [f / ".clang-tidy" for f in unit.path.parents if (f / ".clang-tidy").is_file()]
    parts = [version, *unit.arguments, *(f"{p} {file_digest(p)}" for p in [*configurations, *includes])]
    return CACHE / hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def borrowed_names(batch: Unit, folder: Path) -> list[str]:
    """In a batch, a file's private name can silently hide the one that a later file means."""
    private = 'namedDecl(hasDeclContext(namespaceDecl(isAnonymous()))).bind("private")'
    queries = ("set traversal IgnoreUnlessSpelledInSource", f"match declRefExpr(to({private}))")
    printed = output_of("clang-query-19", "-p", folder, *(f"-c={query}" for query in queries), batch.path)
    pairs = re.findall(r'(?s)(\S+\.cpp):\d+:\d+: note: "private".*?(\S+?):(\d+):\d+: note: "root"', printed)
    return [
        f"{user}:{line}: error: uses a private name of {owner}"
        for owner, user, line in pairs
        if owner != user
    ]


def tidy_unit(unit: Unit, entry: Path | None, folder: Path) -> bool:
    command = ["clang-tidy-19", "--quiet", "-p", str(folder), str(unit.path)]
    result = subprocess.run(command, check=False, text=True, capture_output=True)
    problems = [result.stdout or result.stderr] if result.returncode != 0 else []
    if unit.is_batch and not problems and unit.path.read_text().count("#include") > 1:
        problems = borrowed_names(unit, folder)
    if problems:
        print(*problems, sep="\n", flush=True)
    elif entry:
        entry.touch()
    return not problems


def tidy(files: Sequence[Path], jobs: int) -> bool:
    built = built_units()
    # Firmware does not compile for this machine. Its own compilers check it, with warnings as errors.
    files = [path for path in files if path.parent.name != "firmware"]
    sources = [path for path in files if path.suffix in SOURCES]
    units = list(dict.fromkeys(built.get(path) or unbuilt_unit(path) for path in sources))
    if any(path not in built for path in sources):
        unpack_packages()
    CACHE.mkdir(parents=True, exist_ok=True)
    version = output_of("clang-tidy-19", "--version").splitlines()[0]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        includes = scan_includes(units, folder)
        # A header is checked with the sources that include it, and by itself only if none does.
        covered = {path for paths in includes.values() for path in paths}
        lone = [unbuilt_unit(path) for path in files if path.suffix in HEADERS and path not in covered]
        includes |= scan_includes(lone, folder)
        units += lone

        write_database(units, folder)
        entries = {u: cache_entry(u, includes[u.path], version) for u in units if u.path in includes}
        stale = [unit for unit in units if unit not in entries or not entries[unit].exists()]
        print(f"clang-tidy: {len(stale)} files to check, {len(units) - len(stale)} unchanged", flush=True)
        with ThreadPoolExecutor(jobs) as pool:
            results = list(pool.map(lambda unit: tidy_unit(unit, entries.get(unit), folder), stale))
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="files or folders; the default is all")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()

    files = project_files(arguments.paths)
    native = [path for path in files if path.suffix in SOURCES + HEADERS]
    python = [path for path in files if path.suffix == ".py"]
    shipped = [path for path in python if not path.is_relative_to(ROOT / "tests")]

    passed: dict[str, bool] = {}
    if python:
        passed["ruff format"] = succeeds(sys.executable, "-m", "ruff", "format", "--check", *python)
        passed["ruff"] = succeeds(sys.executable, "-m", "ruff", "check", *python)
    if shipped:
        # Each example is a program of its own, and two may have scripts of one name.
        groups: dict[Path, list[Path]] = {}
        for path in shipped:
            groups.setdefault(path.parent if path.is_relative_to(ROOT / "examples") else ROOT, []).append(
                path
            )
        results = [succeeds(sys.executable, "-m", "mypy", *group) for group in groups.values()]
        passed["mypy"] = all(results)
    if native:
        passed["clang-format"] = succeeds("clang-format-19", "--dry-run", "--Werror", *native)
        passed["clang-tidy"] = tidy(native, arguments.jobs)
    for tool, ok in passed.items():
        print(f"{tool}: {'passed' if ok else 'FAILED'}")
    return 0 if all(passed.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
