"""Nothing in a package reaches outside the folder that it is unpacked into."""

import io
import os
import tarfile

import pytest
from archives import members_of, rebuilt

OUTSIDE, NOT_PLAIN = "outside its folder", "not a plain file"

# Each is appended to a good package. HERE is the test's own folder, which holds `secret` and `out`.
HOSTILE = {
    "parent": ("../escaped", tarfile.REGTYPE, "", OUTSIDE),
    "parent-within": ("include/../../escaped", tarfile.REGTYPE, "", OUTSIDE),
    "absolute": ("HERE/escaped", tarfile.REGTYPE, "", OUTSIDE),
    "backslash": ("..\\escaped", tarfile.REGTYPE, "", OUTSIDE),
    "long": ("a/" * 70 + "../" * 71 + "escaped", tarfile.REGTYPE, "", OUTSIDE),
    "parent-folder": ("../escaped", tarfile.DIRTYPE, "", OUTSIDE),
    "absolute-folder": ("HERE/escaped", tarfile.DIRTYPE, "", OUTSIDE),
    "symbolic-link": ("link", tarfile.SYMTYPE, "..", NOT_PLAIN),
    "hard-link": ("link", tarfile.LNKTYPE, "../secret", NOT_PLAIN),
    "pipe": ("pipe", tarfile.FIFOTYPE, "", NOT_PLAIN),
    "device": ("device", tarfile.CHRTYPE, "", NOT_PLAIN),
    "file-in-a-file": ("manifest.json/a", tarfile.REGTYPE, "", "which is a file"),
}


def with_member(digits, path, name, kind, link=""):
    """The manifest lists the member, so only its path or its kind can be what is refused."""
    name = name.replace("HERE", str(path.parent))

    def add(manifest, files):
        manifest["files"].append({"kind": "extra", "path": name})
        files[name] = b""

    members = members_of(rebuilt(digits, path, add) if kind != tarfile.DIRTYPE else digits)
    with tarfile.open(path, "w") as archive:
        for other, content in (dict(members) | {name: b""}).items():
            member = tarfile.TarInfo(other)
            member.size = len(content)
            if other == name:
                member.type, member.linkname = kind, link
            archive.addfile(member, io.BytesIO(content))
    return path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(mlpack, words, *arguments):
    before = contents(mlpack.folder)
    assert words in mlpack(*arguments, status=1, timeout=60).stderr
    assert contents(mlpack.folder) == before


@pytest.mark.parametrize("case", HOSTILE)
def test_a_hostile_member(mlpack, digits, case):
    (mlpack.folder / "secret").write_text("old")
    package = with_member(digits, mlpack.folder / "p.mlpk", *HOSTILE[case][:3])
    assert_refused(mlpack, HOSTILE[case][3], "extract", package, "-C", "out")


@pytest.mark.parametrize(("name", "kind"), [("a..b/..c", tarfile.REGTYPE), ("more", tarfile.DIRTYPE)])
def test_a_harmless_member(mlpack, digits, name, kind):
    mlpack("extract", with_member(digits, mlpack.folder / "p.mlpk", name, kind), "-C", "out")
    assert (mlpack.folder / "out" / name).is_file() == (kind == tarfile.REGTYPE)


@pytest.mark.parametrize(
    ("link", "leads_to"),
    [
        ("include", ".."),
        ("include/mlpk", "../.."),
        ("manifest.json", "../secret"),
        ("libdigits.so", "../new"),
    ],
)
def test_a_link_in_the_destination_is_not_followed(mlpack, digits, link, leads_to):
    (mlpack.folder / "secret").write_text("old")
    path = mlpack.folder / "out" / link
    path.parent.mkdir(parents=True)
    path.symlink_to(leads_to)
    assert_refused(mlpack, "is a symbolic link", "extract", digits, "-C", "out", "--shared")


def test_a_hard_link_in_the_destination_is_replaced(mlpack, digits):
    (mlpack.folder / "secret").write_text("old")
    (mlpack.folder / "out").mkdir()
    os.link(mlpack.folder / "secret", mlpack.folder / "out/manifest.json")
    mlpack("extract", digits, "-C", "out")
    assert (mlpack.folder / "secret").read_text() == "old"
    assert (mlpack.folder / "out/manifest.json").read_bytes() == members_of(digits)[0][1]


def importing(manifest, name):
    manifest["imports"] = [{"package": name, "function": manifest["functions"][0]}]
    manifest["functions"][0] = manifest["functions"][0] | {"imports": [0]}


def linked_from(manifest, name):
    manifest["members"] = [{key: manifest[key] for key in ("functions", "targets", "tool")} | {"name": name}]


@pytest.mark.parametrize("name", ["x/../../escaped", "..", "/escaped"])
@pytest.mark.parametrize(
    ("change", "command"),
    [
        (lambda manifest, name: manifest.update(name=name), ["extract", "-C", "out", "--shared"]),
        (lambda manifest, name: manifest["targets"][0].update(name=name), ["link", "-o", "linked.mlpk"]),
        (linked_from, ["link", "-o", "linked.mlpk"]),
        (importing, ["run", "--bench", "-L", "."]),
    ],
    ids=["package", "target", "member", "import"],
)
def test_a_name_is_never_a_path(mlpack, digits, change, command, name):
    package = rebuilt(digits, mlpack.folder / "p.mlpk", lambda manifest, _: change(manifest, name))
    assert_refused(mlpack, "which is a path", command[0], package, *command[1:])


def test_a_manifests_paths_name_only_members(mlpack, digits):
    (mlpack.folder / "secret.npy").write_bytes(dict(members_of(digits))["tests/0/0/output_0.npy"])

    def change(manifest, _):
        manifest["tests"][0]["outputs"][0]["path"] = "secret.npy"

    assert_refused(mlpack, "has no member", "verify", rebuilt(digits, mlpack.folder / "p.mlpk", change))
