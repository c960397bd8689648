"""Provenance, `mlpack sign`, and --key in the commands and the loader. OpenSSL's command is the oracle."""

import getpass
import hashlib
import json
import os
import resource
import shutil
import socket
import tarfile
import textwrap

import numpy as np
import onnx
import pytest
from archives import members_of, rebuilt, write_members
from c_programs import dense_model, run_with_loader
from harness import DIGITS, HOST_TARGET, MLPACK, Mlpack, execute, make_model
from signing import make_keys, signed_copy

SAMPLE = DIGITS / "sample.npy"
CHECKERS = {
    "verify": ["verify"],
    "run": ["run", "-i", SAMPLE],
    "extract": ["extract", "-C", "unpacked"],
}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A folder with two pairs: key.pem and key.pub.pem, other.pem and other.pub.pem."""
    folder = tmp_path_factory.mktemp("keys")
    make_keys(folder)
    make_keys(folder, "other")
    return folder


@pytest.fixture
def signed(mlpack, digits, keys):
    shutil.copytree(keys, mlpack.folder, dirs_exist_ok=True)
    return signed_copy(mlpack, digits, "key.pem")


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_provenance_has_sources_options_and_versions(mlpack):
    model = make_model(
        "m (float[n,300] x, float[1] bias) => (float[n,300] y) { s = Add(x, w)\n y = Add(s, bias) }",
        {"w": np.arange(300, dtype=np.float32)},
    )
    onnx.save(model, mlpack.folder / "m.onnx", save_as_external_data=True, location="m.data")
    np.save(mlpack.folder / "bias.npy", np.ones(1, np.float32))
    flags = ["--dim", "n=1..4", "--const", "bias=bias.npy", "--optimize", "size", "--scalar"]
    manifest = mlpack.manifest(mlpack.build(mlpack.folder / "m.onnx", *flags))

    [source] = manifest["sources"]
    assert (source["format"], source["sha256"]) == ("onnx", digest(mlpack.folder / "m.onnx"))
    assert source["external"] == [digest(mlpack.folder / "m.data")]
    assert list(source["constants"]) == ["bias"]
    options = manifest["options"]
    assert (options["dims"], options["optimize"], options["targets"]) == (
        {"n": "1..4"},
        "size",
        [HOST_TARGET],
    )
    assert (options["scalar"], options["variants"], options["disabled_passes"]) == (True, [], [])
    tuned = mlpack.build(mlpack.folder / "m.onnx", *flags, "--variant", "scalar", "--disable-pass", "fuse")
    options = mlpack.manifest(tuned)["options"]
    assert (options["variants"], options["disabled_passes"]) == (["scalar"], ["fuse"])
    assert mlpack("--version").stdout.split()[1] == manifest["tool"]["version"]
    assert execute("llvm-config-19", "--version").stdout.strip() == manifest["tool"]["llvm_version"]


def test_provenance_has_no_path_time_or_user(tmp_path):
    packages = []
    for index, name in enumerate(["first-place", "second-place"]):
        mlpack = Mlpack(tmp_path / name)
        mlpack.folder.mkdir()
        model = mlpack.save(dense_model(0), f"{name}-model")
        os.utime(model, (index * 10**9, index * 10**9))
        env = os.environ | {
            "USER": name,
            "LOGNAME": name,
            "HOME": str(mlpack.folder),
            "TZ": f"UTC+{index * 9}",
        }
        mlpack("build", model, "--name", "net", "-o", mlpack.folder / f"{name}.mlpk", "--scalar", env=env)
        packages.append(mlpack.folder / f"{name}.mlpk")
    assert packages[0].read_bytes() == packages[1].read_bytes()
    assert str(tmp_path).encode() not in packages[0].read_bytes()
    manifest = dict(members_of(packages[0]))["manifest.json"].decode()
    assert f'"{getpass.getuser()}"' not in manifest and f'"{socket.gethostname()}"' not in manifest
    with tarfile.open(packages[0]) as archive:
        assert {(m.uid, m.gid, m.uname, m.gname, m.mtime) for m in archive} == {(0, 0, "", "", 946684800)}


def test_the_signature_is_openssls_and_is_appended(mlpack, digits, signed):
    folder = mlpack.unpack(digits)
    sign = ["pkeyutl", "-sign", "-rawin", "-inkey", "key.pem", "-in", folder / "manifest.json", "-out", "sig"]
    execute("openssl", *sign, cwd=mlpack.folder)
    assert members_of(signed) == [*members_of(digits), ("manifest.sig", (mlpack.folder / "sig").read_bytes())]
    # Nothing has moved, so the weights are still on their page boundary.
    assert signed.read_bytes().startswith(digits.read_bytes()[:-1024])

    shutil.copy(digits, mlpack.folder / "by-hand.mlpk")
    (mlpack.folder / "sig").rename(mlpack.folder / "manifest.sig")
    execute("tar", "rf", "by-hand.mlpk", "manifest.sig", cwd=mlpack.folder)
    mlpack("verify", "by-hand.mlpk", "--key", "key.pub.pem")


def test_verify_says_what_it_knows_of_the_signature(mlpack, digits, signed):
    execute(
        "openssl", "pkey", "-in", "key.pem", "-pubout", "-outform", "DER", "-out", "der", cwd=mlpack.folder
    )
    both = ["--key", "other.pub.pem", "--key", "key.pub.pem"]
    assert f"made by the key {digest(mlpack.folder / 'der')[:16]}\n" in mlpack("verify", signed, *both).stdout
    assert "not checked: give --key" in mlpack("verify", signed).stdout
    assert "signature     none" in mlpack("verify", digits).stdout


def test_signing_again(mlpack, signed):
    signed.chmod(0o600)
    first = signed.read_bytes()
    assert "replaced" not in mlpack("sign", signed, "--key", "key.pem").stderr
    assert signed.read_bytes() == first
    assert "replaced" in mlpack("sign", signed, "--key", "other.pem").stderr
    assert len(signed.read_bytes()) == len(first)
    assert signed.stat().st_mode & 0o777 == 0o600
    mlpack("verify", signed, "--key", "other.pub.pem")
    mlpack("verify", signed, "--key", "key.pub.pem", status=1)


def test_a_failing_write_keeps_the_old_package(mlpack, signed):
    before = {path.name: path.read_bytes() for path in mlpack.folder.iterdir()}
    size = signed.stat().st_size
    for limit in (0, size // 2, size - 1):

        def lower_limit(limit=limit):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        done = mlpack("sign", signed, "--key", "other.pem", status=1, preexec_fn=lower_limit)
        assert "cannot write" in done.stderr
        assert {path.name: path.read_bytes() for path in mlpack.folder.iterdir()} == before


def test_where_the_signed_package_cannot_go(mlpack, signed):
    assert (
        "overwrite the key" in mlpack("sign", signed, "--key", "key.pem", "-o", "./key.pem", status=1).stderr
    )
    script = f'cat signed.mlpk | "{MLPACK}" sign /dev/stdin --key key.pem'
    assert "give -o FILE" in execute("sh", "-c", script, cwd=mlpack.folder, status=1).stderr


def flipped(package, path, name):
    """A copy with one bit changed in a member."""
    members = dict(members_of(package))
    members[name] = members[name][:-1] + bytes([members[name][-1] ^ 1])
    return write_members(path, members.items())


def test_a_damaged_package_is_not_signed(mlpack, digits, signed):
    damaged = flipped(digits, mlpack.folder / "damaged.mlpk", "include/digits.h")
    assert "include/digits.h" in mlpack("sign", damaged, "--key", "key.pem", status=1).stderr
    assert "manifest.sig" not in dict(members_of(damaged))


@pytest.mark.parametrize("command", CHECKERS)
def test_only_what_the_key_signed_is_accepted(mlpack, digits, signed, command):
    def refusal(package, key="key.pub.pem"):
        done = mlpack(*CHECKERS[command], package, "--key", key, status=1)
        assert done.stdout == "" and not (mlpack.folder / "unpacked").exists()
        return done.stderr

    copy, members = mlpack.folder / "copy.mlpk", members_of(signed)
    assert "is not signed" in refusal(digits)
    assert "signature does not match" in refusal(signed, "other.pub.pem")
    assert "signature does not match" in refusal(flipped(signed, copy, "manifest.sig"))
    assert "signature does not match" in refusal(rebuilt(signed, copy, lambda m, _: m.update(version="2")))
    assert "libdigits.a" in refusal(flipped(signed, copy, f"targets/{HOST_TARGET}/libdigits.a"))
    assert "63 bytes" in refusal(write_members(copy, [*members[:-1], ("manifest.sig", members[-1][1][:63])]))
    assert "does not list" in refusal(write_members(copy, [*members[:-1], ("more", b""), members[-1]]))
    assert "is not signed" in refusal(write_members(copy, [*members, ("more", b"")]))
    mlpack(*CHECKERS[command], signed, "--key", "key.pub.pem")


def test_no_code_of_an_altered_package_runs(mlpack, signed):
    (mlpack.folder / "marker.c").write_text(
        '#include <stdio.h>\n__attribute__((constructor)) static void mark(void) { fopen("ran", "w"); }\n'
    )
    execute("gcc", "-shared", "-fPIC", "marker.c", "-o", "marker.so", cwd=mlpack.folder)
    code = {f"targets/{HOST_TARGET}/code.so": (mlpack.folder / "marker.so").read_bytes()}
    altered = rebuilt(signed, mlpack.folder / "altered.mlpk", lambda _, files: files.update(code))
    for arguments in CHECKERS.values():
        mlpack(*arguments, altered, "--key", "key.pub.pem", status=1)
    assert not (mlpack.folder / "ran").exists()
    mlpack("run", altered, "-i", SAMPLE, status=1)
    assert (mlpack.folder / "ran").exists(), "digests alone do not stop it"


def test_what_a_key_cannot_be_combined_with(mlpack, signed):
    key = ["--key", "key.pub.pem", "-i", SAMPLE]
    assert "exclude each other" in mlpack("run", signed, *key, "--trust-weights", status=2).stderr
    assert "is empty" in mlpack("run", signed, "-i", SAMPLE, "--key", "", status=2).stderr
    mlpack("extract", signed, "-C", "unpacked", "--shared")
    assert "stand-alone library" in mlpack("run", "unpacked/libdigits.so", *key, status=1).stderr


@pytest.mark.parametrize(
    ("make", "sign", "verify"),
    [
        ("cp key.pem wrong", None, "holds a private key"),
        ("cp key.pub.pem wrong", "holds no private key", None),
        ("cat key.pem other.pem >wrong", "2 private keys", "holds a private key"),
        (
            "openssl pkey -in key.pem -aes256 -passout pass:word -out wrong",
            "is encrypted",
            "holds a private key",
        ),
        ("openssl genpkey -algorithm ed448 -out wrong", "type ED448", None),
        ("openssl genpkey -algorithm x25519 | openssl pkey -pubout -out wrong", None, "type X25519"),
        ("openssl genrsa -out wrong 1024", "type RSA", None),
        ("openssl ecparam -name prime256v1 -genkey -out wrong", "an EC key", "an EC key"),
        ("openssl pkey -in key.pem -outform DER -out wrong", "DER form", "DER form"),
        ("openssl req -x509 -key key.pem -subj /CN=a -out wrong", "holds no private key", "a certificate"),
        ("sed 's/PRIVATE/OPENSSH PRIVATE/' key.pem >wrong", "an OpenSSH key", "an OpenSSH key"),
        ("head -2 key.pem >wrong", "cut short", "cut short"),
        ("tr '\\n' ' ' <key.pem >wrong", "line breaks", "line breaks"),
        ("sed '2s/^..../AAAA/' key.pub.pem >wrong", None, "cannot read the key"),
        (": >wrong", "holds no key", "holds no key"),
        ("head -c 1048577 /dev/zero >wrong", "may have 1048576", "may have 1048576"),
    ],
)
def test_wrong_keys(mlpack, signed, make, sign, verify):
    execute("sh", "-c", make, cwd=mlpack.folder)
    secret = (mlpack.folder / "key.pem").read_text().splitlines()[1]
    for command, words in (("sign", sign), ("verify", verify)):
        if words:
            message = mlpack(command, signed, "--key", "wrong", status=1).stderr
            assert words in message and secret[-20:] not in message


def test_a_key_in_place_of_its_path_is_not_shown(mlpack, signed):
    text = (mlpack.folder / "key.pem").read_text()
    for arguments in (["--key", text], [f"--key={text}"]):
        message = mlpack("sign", signed, *arguments, status=2).stderr
        assert "has the key itself" in message and text.splitlines()[1][-20:] not in message


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.rstrip().encode("utf-8-sig"),
        lambda text: ("Our key:\n\n" + textwrap.indent(text, "    ")).encode(),
    ],
)
def test_keys_as_people_save_them(mlpack, digits, signed, save):
    for name in ("key.pem", "key.pub.pem"):
        (mlpack.folder / name).write_bytes(save((mlpack.folder / name).read_text()))
    assert signed_copy(mlpack, digits, "key.pem", "again.mlpk").read_bytes() == signed.read_bytes()
    mlpack("run", signed, "-i", SAMPLE, "--key", "key.pub.pem")


def test_a_key_from_a_pipe(mlpack, digits, signed):
    text = (mlpack.folder / "key.pem").read_text()
    mlpack("sign", digits, "--key", "/dev/stdin", "-o", "again.mlpk", input=text)
    assert (mlpack.folder / "again.mlpk").read_bytes() == signed.read_bytes()


def test_the_loader(mlpack, digits, signed):
    shutil.copy(digits, mlpack.folder / "unsigned.mlpk")
    flipped(signed, mlpack.folder / "weights.mlpk", f"targets/{HOST_TARGET}/libdigits.a")
    key, other, private = (
        json.dumps((mlpack.folder / name).read_text()) for name in ("key.pub.pem", "other.pub.pem", "key.pem")
    )
    source = f"""
    #include <openssl/err.h>

    static int status_of(const char* path, const char* key, uint32_t flags) {{
      const mlpk_open_options options = {{.flags = flags, .public_key = key}};
      mlpk_package* package;
      const int status = mlpk_open(path, &options, &package);
      CHECK((package != NULL) == (status == MLPK_OK));
      if (status == MLPK_OK && flags == 0) {{
        mlpk_runner* runner;
        CHECK(mlpk_runner_create(package, NULL, &runner) == MLPK_OK);
        mlpk_runner_destroy(runner);
      }}
      mlpk_close(package);
      CHECK(ERR_peek_error() == 0);
      return status;
    }}

    int main(void) {{
      CHECK(status_of("signed.mlpk", NULL, 0) == MLPK_OK);
      CHECK(status_of("signed.mlpk", {key}, 0) == MLPK_OK);
      CHECK(status_of("signed.mlpk", {other} {key}, 0) == MLPK_OK);
      CHECK(status_of("signed.mlpk", {other}, 0) == MLPK_ERROR_PACKAGE);
      CHECK(status_of("signed.mlpk", {other}, MLPK_OPEN_LIST_ONLY) == MLPK_ERROR_PACKAGE);
      CHECK(status_of("unsigned.mlpk", {key}, 0) == MLPK_ERROR_PACKAGE);
      CHECK(status_of("weights.mlpk", {key}, 0) == MLPK_ERROR_PACKAGE);
      CHECK(status_of("weights.mlpk", {key}, MLPK_OPEN_TRUST_WEIGHTS) == MLPK_ERROR_ARGUMENT);
      CHECK(status_of("signed.mlpk", "", 0) == MLPK_ERROR_ARGUMENT);
      CHECK(status_of("signed.mlpk", "key.pub.pem", 0) == MLPK_ERROR_ARGUMENT);
      CHECK(status_of("signed.mlpk", "-----BEGIN PUBLIC KEY-----\\nAA", 0) == MLPK_ERROR_ARGUMENT);
      CHECK(status_of("signed.mlpk", {private}, 0) == MLPK_ERROR_ARGUMENT);
      puts(mlpk_last_error());
    }}"""
    assert "holds a private key" in run_with_loader(mlpack.folder, source, "-lcrypto")
