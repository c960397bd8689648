"""A changed byte in a member stops `verify` and `run`. package_file_test.cpp changes every byte of a small
package; these change some of each member of every kind of real one."""

import hashlib
import shutil
import tarfile
from pathlib import Path

import pytest
from archives import members_of
from harness import DIGITS, HOST_TARGET

LIBRARY = f"targets/{HOST_TARGET}/libdigits.a"

# The package that is copied to leaf.mlpk and changed, what `run` takes, and flags for both commands.
KINDS = {
    "plain": ("leaf.mlpk", ["leaf.mlpk", "f"], []),
    "signed": ("signed/leaf.mlpk", ["leaf.mlpk", "f"], ["--key", "public.pem"]),
    "signed, without a key": ("signed/leaf.mlpk", ["leaf.mlpk", "f"], []),
    "linked": ("merged.mlpk", ["leaf.mlpk", "mid.f"], []),
    "imported": ("leaf.mlpk", ["mid.mlpk", "f", "-L", "."], []),
    "foreign": ("foreign/leaf.mlpk", ["leaf.mlpk", "f"], []),
}


def change_byte(package, position, path):
    changed = bytearray(package.read_bytes())
    changed[position] ^= 1
    path.write_bytes(changed)


def places(package, thorough):
    """A member's name and a position in the package: the first, middle and last byte of every member, or one
    of those in one member for each ending of their names."""
    with tarfile.open(package) as archive:
        members = [member for member in archive if member.size > 0]
    if not thorough:
        members = {Path(member.name).suffix: member for member in members[::-1]}.values()
    for index, member in enumerate(members):
        offsets = [0, member.size // 2, member.size - 1]
        for offset in offsets if thorough else [offsets[index % 3]]:
            yield member.name, member.offset_data + offset


@pytest.mark.parametrize("thorough", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("kind", KINDS)
def test_a_changed_byte_gives_no_result(mlpack, importers, kind, thorough):
    original, arguments, flags = KINDS[kind]
    for name in ("mid.mlpk", "public.pem", "x.npy"):
        shutil.copy(importers / name, mlpack.folder)
    package = Path(shutil.copy(importers / original, mlpack.folder / "leaf.mlpk"))
    commands = [["verify", package, *flags], ["run", *arguments, "-i", "x.npy", *flags]]
    for command in commands:
        assert mlpack(*command).stdout != ""

    for name, position in places(importers / original, thorough):
        change_byte(importers / original, position, package)
        for command in commands:
            done = mlpack(*command, status=1)
            assert done.stdout == ""
            assert ("signature does not match" if name == "manifest.sig" else name) in done.stderr


def test_trusting_the_weights_skips_them_and_nothing_else(mlpack, digits):
    weights = mlpack.manifest(digits)["targets"][0]["weights"]
    start, end = weights["offset"], weights["offset"] + weights["size"]
    library = start - weights["member_offset"]
    with tarfile.open(digits) as archive:
        rest = archive.getmember(LIBRARY + ".rest.sha256").offset_data
    run = ["run", "p.mlpk", "-i", DIGITS / "sample.npy"]
    for position in (start, end - 1, library, (library + start) // 2, start - 1, rest):
        change_byte(digits, position, mlpack.folder / "p.mlpk")
        assert LIBRARY in mlpack(*run, status=1).stderr
        mlpack(*run, "--trust-weights", status=0 if start <= position < end else 1)


@pytest.mark.parametrize("target", ["macos-arm64", "wasm32"])
def test_the_rest_is_the_library_without_its_weights(mlpack, target):
    """These libraries go on after the weights."""
    package = mlpack.build(DIGITS / "digits.onnx", "--target", target)
    weights = mlpack.manifest(package)["targets"][0]["weights"]
    members = dict(members_of(package))
    rest = bytearray(members[weights["path"]])
    del rest[weights["member_offset"] : weights["member_offset"] + weights["size"]]
    assert members[weights["path"] + ".rest.sha256"].decode() == hashlib.sha256(rest).hexdigest() + "\n"


def test_a_linked_package_has_its_own_digest_of_the_rest(mlpack, importers):
    paths = [name for name, _ in members_of(importers / "merged.mlpk") if name.endswith(".rest.sha256")]
    assert paths == ["targets/native/libmerged.a.rest.sha256"]
    mlpack("run", importers / "merged.mlpk", "mid.f", "-i", importers / "x.npy", "--trust-weights")
