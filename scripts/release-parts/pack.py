"""Makes the tarball and the wheel of a build for release: pack.py BUILD CONDA PARTS OUT

Both have bin/ and, in lib/mlpack-aot/, the shared libraries that the programs find relative to themselves.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core.build import prepare_metadata_for_build_wheel

PLATFORM = "manylinux_2_28_x86_64"
PROGRAMS = ("mlpack", "mlpack-compiler", "mlpack-runtime")
LIBRARIES = "lib/mlpack-aot"
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux-x86-64\.so\.2")
# What is linked in without being a file of its own: from conda-forge, and headers from Debian.
STATIC_PACKAGES = (
    "llvmdev",
    "clangdev",
    "lld",
    "libopenssl-static",
    "zlib",
    "zstd-static",
    "libstdcxx-devel_linux-64",
)
HEADER_PACKAGES = (
    "libboost1*-dev",
    "libcli11-dev",
    "libdlpack-dev",
    "libeigen3-dev",
    "nlohmann-json3-dev",
    "libprotozero-dev",
    "libcurl4-openssl-dev",
)
NOTICE = """\
These are the licences of what the programs hold. The libraries in lib/mlpack-aot/ are separate files, which
may be replaced. Some are under the LGPL. Those that come from conda-forge have their recipe here, which names
their source and holds their patches. The sources of the others are in the tarball's folder of this name.
"""


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def bundle(file: Path, folders: list[Path], into: Path) -> list[Path]:
    """Copies the libraries that a file needs, and theirs. Gives where they were found."""
    found = []
    for name in run("patchelf", "--print-needed", file).split():
        if GLIBC.fullmatch(name) or (into / name).exists():
            continue
        source = next(folder / name for folder in folders if (folder / name).exists())
        shutil.copy(source, into / name)
        run("strip", into / name)
        run("patchelf", "--set-rpath", "$ORIGIN", into / name)
        found += [source, *bundle(source, folders, into)]
    return found


def gather_notices(conda: Path, parts: Path, bundled: list[Path], into: Path) -> None:
    into.mkdir(parents=True)
    (into / "README").write_text(NOTICE)
    names = {str(path.relative_to(conda)) for path in bundled if path.is_relative_to(conda)}
    for record in (json.loads(path.read_text()) for path in (conda / "conda-meta").glob("*.json")):
        is_shared = bool(names & set(record["files"]))
        if is_shared or record["name"] in STATIC_PACKAGES:
            about, own = (
                Path(record["extracted_package_dir"]) / "info",
                into / f"{record['name']}-{record['version']}",
            )
            if (about / "licenses").exists():
                shutil.copytree(about / "licenses", own)
            own.mkdir(exist_ok=True)
            (own / "SPDX").write_text(record["license"] + "\n")
            if is_shared:
                shutil.copytree(about / "recipe", own / "recipe")
    copyrights = {path.parent.parent.name: path for path in parts.glob("sources/*/debian/copyright")}
    for pattern in HEADER_PACKAGES:
        path = next(Path("/usr/share/doc").glob(f"{pattern}/copyright"))
        copyrights[path.parent.name] = path
    for name, path in copyrights.items():
        (into / name).mkdir()
        shutil.copy(path, into / name)
    shutil.copytree("/usr/share/common-licenses", into / "common-licenses")


def stage(build: Path, conda: Path, parts: Path, tree: Path) -> None:
    for component in ("command", "runtime", "loader", "development"):
        run("cmake", "--install", build, "--prefix", tree, "--component", component, "--strip")
    for path in [
        *tree.glob("lib/libmlpk_session*"),
        *tree.glob("lib/pkgconfig/*-session.pc"),
        tree / "lib/libmlpk_loader.a",
    ]:
        path.unlink()
    (tree / LIBRARIES).mkdir()
    bundled = []
    for program in (tree / "bin" / name for name in PROGRAMS):
        bundled += bundle(program, [parts / "lib", conda / "lib"], tree / LIBRARIES)
        # The second is where they lie within the wheel, for tools that inspect it.
        run("patchelf", "--set-rpath", f"$ORIGIN/../{LIBRARIES}:$ORIGIN/../data/{LIBRARIES}", program)
    gather_notices(conda, parts, bundled, tree / "share/doc/mlpack-aot/third-party")


def write_wheel(build: Path, tree: Path, out: Path) -> Path:
    root = tree.with_name("wheel")
    root.mkdir()
    about = root / prepare_metadata_for_build_wheel(str(root))
    (about / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: cp311-abi3-{PLATFORM}\n")
    shutil.copytree(tree / "share/doc/mlpack-aot/third-party", about / "licenses/third-party")
    shutil.copytree(
        build / "python/mlpack_aot", root / "mlpack_aot", ignore=shutil.ignore_patterns("__pycache__")
    )
    run("strip", root / "mlpack_aot/_native.abi3.so")
    run("patchelf", "--remove-rpath", root / "mlpack_aot/_native.abi3.so")
    data = about.with_suffix(".data")
    shutil.copytree(tree / "bin", data / "scripts")
    for folder in (LIBRARIES, "share/cmake"):
        shutil.copytree(tree / folder, data / "data" / folder)
    run(sys.executable, "-m", "wheel", "pack", root, "--dest-dir", out)
    [wheel] = out.glob("*.whl")
    verdict = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    oldest = re.search(r'platform tag: "manylinux_2_(\d+)_', verdict)
    if not oldest or int(oldest[1]) > 28:
        raise SystemExit(f"error: the wheel is no {PLATFORM}: {verdict}")
    return wheel


def main() -> None:
    build, conda, parts, out = (Path(word).absolute() for word in sys.argv[1:])
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    version = run(build / "bin/mlpack", "--version").split()[1]
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / f"mlpack-aot-{version}-linux-x86_64"
        stage(build, conda, parts, tree)
        wheel = write_wheel(build, tree, out)
        for source in [*parts.glob("sources/libcsv_*"), *parts.glob("sources/libsoxr_*")]:
            shutil.copy(source, tree / "share/doc/mlpack-aot/third-party")
        tarball = out / f"{tree.name}.tar.gz"
        run("tar", "czf", tarball, "--owner=0", "--group=0", "--sort=name", "-C", scratch, tree.name)
    print(wheel, tarball, sep="\n")


if __name__ == "__main__":
    main()
