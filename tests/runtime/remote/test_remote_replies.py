"""What the host makes of a device whose frames are whole, and whose answers are wrong."""

import json
import struct
import sys

import pytest
from harness import DIGITS

# It answers a hello, a description and a call with the bodies in replies.json. A null one is never finished:
# frames that are no reply keep coming, each in two pieces.
DEVICE = r"""
import json, re, struct, sys, time, zlib

def framed(kind, number, body):
    message = struct.pack("<HBBI", 19585, kind, 0, number) + body.ljust(-(-len(body) // 8) * 8, b"\0")
    message += struct.pack("<I", zlib.crc32(message))
    return b"~" + message.replace(b"}", b"}]").replace(b"~", b"}^") + b"~"

output, replies, pending = open(1, "wb", buffering=0), json.load(open("replies.json")), b""
while data := sys.stdin.buffer.read1():
    *frames, pending = (pending + data).split(b"~")
    for frame in filter(None, frames):
        header = re.sub(rb"}(.)", lambda match: bytes([match[1][0] ^ 32]), frame, flags=re.S)
        _, kind, _, number = struct.unpack_from("<HBBI", header)
        while replies[kind - 1] is None:
            babble = framed(1, number, bytes(4096))
            for piece in (babble[:-1], babble[-1:]):
                output.write(piece)
                time.sleep(0.01)
        output.write(framed(128, number, bytes.fromhex(replies[kind - 1])))
"""


def port(name, size):
    return {"name": name, "dtype": "uint8", "shape": [size], "max_shape": [4]}


def device(mlpack, packages=1, size="n", returned=None, name="a"):
    """The flags for a device with f(x: u8[n]) -> (y: u8[size]), whose calls give `returned` elements."""
    function = {"name": "f", "symbol": "s", "workspace_bytes": 0, "inputs": [port("x", "n")]}
    function |= {"outputs": [port("y", size)], "free_dims": [{"name": "n", "min": 0, "max": 4}]}
    descriptor = {"format_version": 1, "name": name, "target": "c", "functions": [function]}
    result = None if returned is None else struct.pack("<QBBHIq8x", 0, 1, 8, 1, 1, returned).hex()
    replies = [struct.pack("<IIQ", packages, 16384, 0).hex(), json.dumps(descriptor).encode().hex(), result]
    (mlpack.folder / "replies.json").write_text(json.dumps(replies))
    (mlpack.folder / "device.py").write_text(DEVICE)
    return ["--remote", f"exec:{sys.executable} -S device.py"]


def test_both_sides_of_the_number_of_packages(mlpack):
    assert mlpack("inspect", *device(mlpack, packages=4096)).stdout.count("package a") == 4096
    assert "claims 4097 packages" in mlpack("inspect", *device(mlpack, packages=4097), status=1).stderr


@pytest.mark.parametrize(("size", "right"), [("n", 3), (4, 4)])
def test_an_output_must_have_the_size_that_its_signature_gives(mlpack, size, right):
    for returned in (right, right - 1, 0):
        flags = device(mlpack, size=size, returned=returned)
        done = mlpack("run", "-i", "1,2,3", *flags, status=0 if returned == right else 1)
        assert ("does not fit the request" in done.stderr) == (returned != right)


def test_frames_that_are_no_reply_do_not_keep_the_host_waiting(mlpack):
    assert (
        "timed out"
        in mlpack("run", "-i", "1,2,3", *device(mlpack), "--timeout", 1, status=1, timeout=60).stderr
    )


def test_the_package_beside_a_device_is_checked_too(mlpack, digits):
    changed = bytearray(digits.read_bytes())
    changed[mlpack.manifest(digits)["targets"][0]["weights"]["offset"]] ^= 1
    (mlpack.folder / "p.mlpk").write_bytes(changed)
    run = ["run", "p.mlpk", "-i", DIGITS / "sample.npy", *device(mlpack, name="digits")]
    assert "does not match the manifest" in mlpack(*run, status=1).stderr
