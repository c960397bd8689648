"""--remote against the example firmware under QEMU, and against the agent behind a faulty wire."""

import contextlib
import json
import os
import random
import re
import select
import signal
import socket
import struct
import subprocess
import threading
import time
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from c_programs import WARNINGS, linking
from devices import BOARDS, FIRMWARE, QEMU
from harness import DIGITS, HOST_TARGET, MLPACK, ROOT, Mlpack, assert_agree, execute, make_model, onnx_runtime

EXAMPLE = ROOT / "examples/firmware"
FLAG = b"\x7e"
HELLO, CALL, REPLY, STARTED = 1, 3, 128, 129


# ---- The example firmware ----


@pytest.fixture(scope="module")
def firmware(tmp_path_factory):
    """The folder with firmware.elf and its two packages."""
    folder = tmp_path_factory.mktemp("firmware")
    execute("make", "-C", EXAMPLE, f"MLPACK={MLPACK}", f"OUT={folder}")
    return folder


def emulator(firmware):
    board = [*BOARDS["cortex-m4"].qemu.split(), *QEMU, "-kernel", str(firmware / "firmware.elf")]
    return [*board, "-chardev", "stdio,id=uart,signal=off", "-serial", "chardev:uart", "-icount", "shift=5"]


def on(command):
    """A loaded test machine may keep an emulator waiting."""
    return ["--remote", "exec:" + " ".join(map(str, command)), "--timeout", "60"]


def test_inspect_lists_what_the_firmware_file_holds(mlpack, firmware):
    listed = mlpack("inspect", *on(emulator(firmware)), "--json").stdout
    assert listed == mlpack("inspect", firmware / "firmware.elf", "--json").stdout
    assert [package["name"] for package in json.loads(listed)["packages"]] == ["digits", "vibration"]
    assert "state  " in mlpack("inspect", *on(emulator(firmware)), "vibration.predict").stdout


def test_run_agrees_with_onnx_runtime(mlpack, firmware):
    inputs = {"image": np.load(DIGITS / "sample.npy")}
    outputs = mlpack.run(firmware / "digits.mlpk", inputs, *on(emulator(firmware)))
    assert_agree(outputs, onnx_runtime(DIGITS / "digits.onnx", inputs), 1e-5)


def test_bench_uses_the_devices_clock(mlpack, firmware):
    arguments = ["run", *on(emulator(firmware)), "--bench", "--repeat", "7", "--json"]
    digits = json.loads(mlpack(*arguments, "digits.predict").stdout)
    vibration = json.loads(mlpack(*arguments, "--name", "vibration").stdout)
    assert (digits["runs"], digits["target"]) == (7, "cortex-m4")
    # The emulator takes 32 ns for an instruction, and the first layer alone multiplies over a thousand times.
    assert 1000 * 32e-6 < digits["min_ms"] <= digits["median_ms"] < 1.01 * digits["min_ms"]
    assert 0 < vibration["median_ms"] < digits["median_ms"] / 2


def test_profile_times_each_kernel_on_the_device(mlpack, firmware):
    arguments = ["run", firmware / "digits.mlpk", *on(emulator(firmware)), "--bench", "--repeat", "2"]
    report = json.loads(mlpack(*arguments, "--profile", "--json").stdout)
    [function] = mlpack.manifest(firmware / "digits.mlpk")["targets"][0]["functions"]
    assert [step["kernel"] for step in report["profile"]] == [step["kernel"] for step in function["steps"]]
    assert sum(step["ms"] for step in report["profile"]) == pytest.approx(report["median_ms"], rel=0.15)
    assert "hidden" in max(report["profile"], key=lambda step: step["ms"])["nodes"]
    unlisted = mlpack("run", *on(emulator(firmware)), "digits.predict", "--profile", status=2)
    assert "needs the package's file" in unlisted.stderr


@pytest.mark.parametrize("name", ["digits", "vibration"])
def test_verify_runs_the_vectors_on_the_device(mlpack, firmware, name):
    report = mlpack("verify", firmware / f"{name}.mlpk", *on(emulator(firmware))).stdout
    assert re.search(r"\d+ vectors? passed on the device's cortex-m4", report)


def test_verify_notices_other_weights_and_other_functions(mlpack, firmware):
    [target] = mlpack.manifest(firmware / "digits.mlpk")["targets"]
    weights = (firmware / "digits.mlpk").read_bytes()[target["weights"]["offset"] :][:2048]
    image = (firmware / "firmware.elf").read_bytes()
    (mlpack.folder / "firmware.elf").write_bytes(image.replace(weights, bytes(len(weights))))
    done = mlpack("verify", firmware / "digits.mlpk", *on(emulator(mlpack.folder)), status=1)
    assert "gives wrong results" in done.stderr

    other = mlpack.build(EXAMPLE / "vibration.onnx", "--target", "cortex-m4", name="digits")
    assert "has other functions" in mlpack("verify", other, *on(emulator(firmware)), status=1).stderr


def test_another_build_on_the_device_is_refused(mlpack, firmware):
    model = onnx.load(DIGITS / "digits.onnx")
    weights = max(model.graph.initializer, key=onnx.TensorProto.ByteSize)
    weights.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights) * 1.00001, weights.name)
    )
    retrained = mlpack.build(model, "--target", "cortex-m4", name="digits")
    for command in (["verify"], ["run", "-i", DIGITS / "sample.npy"]):
        assert "another build" in mlpack(*command, retrained, *on(emulator(firmware)), status=1).stderr


def test_wrong_names_get_the_same_suggestions_as_from_a_file(mlpack, firmware):
    for command in ("inspect", "run"):
        remote = mlpack(command, *on(emulator(firmware)), "digits.predcit", status=1).stderr
        local = mlpack("inspect", firmware / "firmware.elf", "digits.predcit", status=1).stderr
        assert 'did you mean "digits.predict"?' in remote
        assert remote.split("has no function")[1] == local.split("has no function")[1]
    assert "name one of: digits.predict, vibration" in mlpack("run", *on(emulator(firmware)), status=1).stderr


def test_a_serial_port(mlpack, firmware):
    device, port = os.openpty()
    # QEMU turns output processing on when it starts, which may be after mlpack has set the port up.
    execute("stty", "-F", os.ttyname(port), "raw", "-echo", "-onlcr")
    with subprocess.Popen(emulator(firmware), stdin=device, stdout=device) as qemu:
        try:
            url = f"serial:{os.ttyname(port)}?baud=921600"
            for _ in range(2):
                mlpack("verify", firmware / "vibration.mlpk", "--remote", url, "--timeout", "60")
        finally:
            qemu.kill()
            os.close(device)
            os.close(port)


def test_the_agent_and_the_registry_are_small(mlpack, firmware):
    """As a firmware's own compiler makes them, and as the library has them."""

    def flash(*arguments):
        flags = [
            "-mcpu=cortex-m4",
            "-mfloat-abi=hard",
            "-Os",
            "-ffreestanding",
            *WARNINGS,
            "-pedantic",
            "-std=c99",
        ]
        execute(
            "arm-none-eabi-gcc",
            *flags,
            f"-I{firmware}/digits/include",
            "-c",
            *arguments,
            "-o",
            "a.o",
            cwd=mlpack.folder,
        )
        return size(mlpack.folder / "a.o")

    def size(path):
        text, data, bss = map(int, execute("llvm-size-19", path).stdout.splitlines()[1].split()[:3])
        assert data == bss == 0
        return text

    (mlpack.folder / "find.c").write_text("""#include "mlpk/registry.h"
        const mlpk_function* find(const mlpk_module* module, const char* name, size_t* best, size_t* count) {
          *count = mlpk_suggest_functions(module, name, best, 3);
          return mlpk_find_function(module, name);
        }\n""")
    agent = flash(firmware / "digits/extras/mlpk_agent.c")
    suggestions = flash("find.c")
    metadata = firmware / "digits/targets/cortex-m4/obj/digits_metadata.o"
    # The descriptor is the JSON that `inspect` reads. It grows with the signatures, so it is counted apart.
    descriptor = int(
        re.search(r"digits_descriptor +(\d+)", execute("llvm-size-19", "-A", metadata).stdout)[1]
    )
    registry = size(metadata) - descriptor
    print(
        f"agent {agent}, registry {registry}, descriptor {descriptor}, look-up and suggestions {suggestions}"
    )
    assert agent < 6 * 1024
    assert registry + suggestions < 2 * 1024


# ---- The agent on this machine ----


def host_agent(folder, model, *flags):
    """A package, and a program with sanitisers that serves it."""
    mlpack = Mlpack(folder)
    package = mlpack.build(model, "--target", HOST_TARGET, "--scalar", *flags, name="model")
    unpacked = mlpack.unpack(package)
    sources = [FIRMWARE / "stdio_agent.c", unpacked / "extras/mlpk_agent.c", f"-I{unpacked}/extras"]
    sanitisers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    execute("clang-19", *WARNINGS, *sanitisers, *sources, *linking(unpacked), "-o", folder / "agent")
    return package, folder / "agent"


@pytest.fixture(scope="module")
def stateful(tmp_path_factory):
    return host_agent(
        tmp_path_factory.mktemp("stateful"), EXAMPLE / "vibration.onnx", "--state", "next_usual=usual"
    )


class Wire:
    """A TCP port in front of the agent. `fault(wire, direction, number, frame)` gives what to pass on for
    each frame of a call: to the "device" or to the "host", numbered from 1."""

    def __init__(self, program, fault):
        self.command, self.fault = [program, "4096"], fault
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.listener.settimeout(120)
        self.url = f"tcp:127.0.0.1:{self.listener.getsockname()[1]}"
        self.device, self.calls, self.call_id = None, 0, None
        self.thread = threading.Thread(target=self.serve)

    def __enter__(self):
        self.restart()
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.thread.join()
        self.listener.close()
        self.stop()

    def stop(self):
        if self.device:
            self.device.communicate()
            assert self.device.returncode == 0

    def restart(self):
        self.stop()
        self.device = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.pending = {"device": b"", "host": b""}
        select.select([self.device.stdout], [], [])

    def forward(self, direction, data):
        *bodies, self.pending[direction] = (self.pending[direction] + data).split(FLAG)
        passed = b""
        for body in filter(None, bodies):
            _, kind, _, identifier = struct.unpack_from("<HBBI", unescape(body))
            if kind == CALL:
                self.calls, self.call_id = self.calls + 1, identifier
            frame = FLAG + body + FLAG
            passed += self.fault(self, direction, self.calls, frame) if identifier == self.call_id else frame
        return passed

    def serve(self):
        with self.listener.accept()[0] as host, contextlib.suppress(ConnectionError):
            while True:
                if host not in select.select([host, self.device.stdout], [], [])[0]:
                    host.sendall(self.forward("host", self.device.stdout.read(65536)))
                elif data := host.recv(65536):
                    passed = self.forward("device", data)
                    self.device.stdin.write(passed)
                else:
                    return


def unescape(body):
    return re.sub(rb"\x7d(.)", lambda match: bytes([match[1][0] ^ 0x20]), body, flags=re.S)


def framed(kind, identifier, body=b""):
    message = struct.pack("<HBBI", 19585, kind, 0, identifier) + body
    message += struct.pack("<I", zlib.crc32(message))
    return FLAG + message.replace(b"\x7d", b"\x7d\x5d").replace(FLAG, b"\x7d\x5e") + FLAG


def flipped(_wire, frame):
    return frame[:20] + bytes([frame[20] ^ 1]) + frame[21:]


def restarted(wire, _frame):
    wire.restart()
    return b""


def restarted_unheard(wire, frame):
    wire.restart()
    wire.device.stdout.read(65536)
    return frame


# What happens to one frame of the second call, which depends on the state that the first has left.
FAULTS = {
    "changed request": ("device", flipped, "was damaged"),
    "changed reply": ("host", flipped, "was damaged"),
    "cut request": ("device", lambda _, frame: frame[:50] + frame[60:], "was damaged"),
    "noise before a request": ("device", lambda _, frame: bytes(range(256)) * 20 + frame, "was damaged"),
    "a log before a reply": ("host", lambda _, frame: b"temperature ~ 21 C }\r\n" * 9 + frame, ""),
    "repeated reply": ("host", lambda _, frame: frame * 2, ""),
    "lost reply": ("host", lambda *_: b"", "did not answer"),
    "reset in mid-call": ("host", restarted, "has restarted"),
    "reset between calls": ("device", restarted_unheard, "has restarted"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_overcome_and_the_state_stays_right(mlpack, stateful, name):
    package, program = stateful
    assert mlpack.manifest(package)["tests"][1]["keeps_state"]
    where, change, words = FAULTS[name]

    def fault(wire, direction, number, frame):
        return change(wire, frame) if (direction, number) == (where, 2) else frame

    with Wire(program, fault) as wire:
        done = mlpack("verify", package, "--remote", wire.url, "--timeout", 3 if "lost" in name else 60)
    assert "passed on the device" in done.stdout
    assert words in done.stderr if words else done.stderr == ""


@pytest.mark.parametrize(
    ("change", "timeout", "words"),
    [
        (flipped, 60, "damaged the request or its reply 8 times"),
        (restarted, 60, "restarts in the middle of the request"),
        (lambda *_: b"", 1, "timed out"),
    ],
)
def test_a_fault_that_persists_is_named(mlpack, stateful, change, timeout, words):
    package, program = stateful
    with Wire(program, lambda wire, to, _, frame: change(wire, frame) if to == "host" else frame) as wire:
        assert words in mlpack("verify", package, "--remote", wire.url, "--timeout", timeout, status=1).stderr


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("exec:sleep 100", 1, "timed out: no answer within 0.5 s"),
        ("exec:yes", 1, "timed out: no answer within 0.5 s"),
        ("exec:cat", 1, "timed out"),
        ("exec:true", 1, "has closed the connection"),
        ("serial:absent", 1, "cannot open absent"),
        ("serial:/dev/null", 1, "is not a serial port"),
        ("serial:absent?baud=115201", 2, "115200"),
        ("tcp:127.0.0.1:0", 2, "the port"),
        ("usb:0", 2, "serial:PATH[?baud=N], tcp:HOST:PORT or exec:COMMAND"),
    ],
)
def test_silence_noise_and_wrong_urls(mlpack, url, status, words):
    timeout = 60 if url == "exec:true" else 0.5
    assert words in mlpack("inspect", "--remote", url, "--timeout", timeout, status=status, timeout=60).stderr


def test_a_port_that_nobody_listens_on(mlpack):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert "Connection refused" in mlpack("inspect", "--remote", url, status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_child_ends_with_the_command(mlpack, number):
    command = [MLPACK, "inspect", "--remote", "exec:echo $$ >&2; exec sleep 100"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        status = Path(f"/proc/{int(process.stderr.readline())}/status")
        process.send_signal(number)
    deadline = time.monotonic() + 30
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while "(zombie)" not in status.read_text():
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_rows_are_run_in_batches_on_a_device(mlpack):
    model = make_model("g (float[1,3] x, float[1,3] s) => (float[1,3] y, t) { y = Add(x, s)  t = Add(x, s) }")
    package, program = host_agent(mlpack.folder, model, "--state", "t=s")
    x = np.arange(12, dtype="f").reshape(4, 3)
    assert_agree(mlpack.run(package, {"x": x}, *on([program, 4096])), {"y": x.cumsum(0)})
    assert_agree(mlpack.run(package, {"x": x}, *on([program, 4096]), "--reset"), {"y": x})


def test_free_and_data_dependent_sizes_and_a_small_buffer(mlpack):
    model = make_model("found (float[n,3] x) => (int64[2,m] at, float[n,3] y) { at = NonZero(x) y = Neg(x) }")
    package, program = host_agent(mlpack.folder, model, "--dim", "n=1..8")
    for x in (np.eye(5, 3, dtype="f"), np.zeros((1, 3), "f")):
        assert_agree(mlpack.run(package, {"x": x}, *on([program, 4096])), onnx_runtime(model, {"x": x}))
    assert "has no clock" in mlpack("run", *on([program, 4096]), "--bench", "--repeat", 3).stderr

    for shape, words in [((9, 3), "n = 1..8"), ((2, 4), "must be f32[n,3], but is f32[2,4]")]:
        np.save(mlpack.folder / "x.npy", np.ones(shape, "f"))
        assert words in mlpack("run", *on([program, 4096]), "-i", "x.npy", status=1).stderr
    for size in (64, 400):
        refusal = mlpack("run", *on([program, size]), "--bench", status=1).stderr
        assert f"buffer of {size} bytes" in refusal
    data, tensors = map(int, re.search(r"WORDS\((\d+), (\d+)\)", refusal).groups())
    mlpack("run", *on([program, data + 512 + 160 * tensors]), "--bench", "--repeat", 5)


def test_the_agent_answers_every_malformed_request_within_its_buffer(stateful):
    """The checksums are right, and are zlib's."""
    good = struct.pack("<IIIHBB8sBBHIqq", 0, 8, 1, 1, 1, 0, b"predict", 2, 32, 1, 2, 32, 3) + bytes(384)
    generator = random.Random(1)
    bodies = [good, *(good[:size] for size in range(0, len(good), 4)), good + bytes(4096)]
    for _ in range(1500):
        body = bytearray(good)
        for _ in range(generator.randint(1, 3)):
            body[generator.randrange(48)] = generator.choice([0, 1, 2, 127, 128, 255])
        bodies.append(bytes(body))
    requests = framed(HELLO, 1) + b"".join(framed(CALL, 2 + i, body) for i, body in enumerate(bodies))
    answer = subprocess.run([stateful[1], "1021"], input=requests, capture_output=True, check=True).stdout

    frames = [unescape(body) for body in answer.split(FLAG) if body]
    assert all(zlib.crc32(frame[:-4]) == int.from_bytes(frame[-4:], "little") for frame in frames)
    headers = [struct.unpack_from("<HBBI", frame) for frame in frames]
    assert [(kind, number) for _, kind, _, number in headers] == [
        (STARTED, 0),
        *((REPLY, 1 + i) for i in range(len(bodies) + 1)),
    ]
    statuses = [status for _, _, status, _ in headers[2:]]
    assert statuses[0] == 0
    assert all(statuses[1 : len(good) // 4 + 2])
