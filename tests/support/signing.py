"""Keys made by OpenSSL, for the tests of every command that takes --key."""

from pathlib import Path

from harness import execute


def make_keys(folder, name="key", algorithm="ed25519"):
    """The paths of a private key and of its public half."""
    private, public = Path(folder) / f"{name}.pem", Path(folder) / f"{name}.pub.pem"
    execute("openssl", "genpkey", "-algorithm", *algorithm.split(), "-out", private)
    execute("openssl", "pkey", "-in", private, "-pubout", "-out", public)
    return private, public


def signed_copy(mlpack, package, key, name="signed.mlpk"):
    mlpack("sign", package, "--key", key, "-o", name)
    return mlpack.folder / name
