"""Every command that writes, with each of its calls on its output going wrong in turn. faults.c does that."""

import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from c_programs import WARNINGS, dense_model
from harness import DIGITS, MLPACK, Mlpack, execute
from registry import Registry, client_environment
from signing import make_keys

SMALL = ["--name", "net", "--target", "native", "--no-vectors"]
COMMANDS = ["build", "link", "sign", "pull", "image", "extract"]
CAUSES = {"error": "Input/output error", "full": "No space left on device"}
FAULTS = [*CAUSES, "SIGKILL", "SIGINT", "SIGTERM"]
NAMED = {"FAULT_NAMED": 1}


def snapshot(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def default_signals():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Bench:
    """Two versions of a package, and commands that replace the old one's files in `out`."""

    def __init__(self, folder, registry):
        self.mlpack = mlpack = Mlpack(folder)
        self.out = folder / "out"
        self.env = client_environment(folder / "client")
        for seed, name in enumerate(["old", "new"]):
            mlpack("build", mlpack.save(dense_model(seed), name), *SMALL, "-o", f"{name}.mlpk")
        shim = folder / "faults.so"
        execute("gcc", *WARNINGS, "-shared", "-fPIC", Path(__file__).with_name("faults.c"), "-o", shim)
        reference = f"{registry.host}/net:1"
        mlpack("push", "new.mlpk", reference, *registry.flags, env=self.env)
        self.env |= {"LD_PRELOAD": str(shim), "FAULT_FOLDER": str(self.out)}

        file = self.out / "file"
        self.arguments = {
            "build": ["new.onnx", *SMALL, "-o", file],
            "link": ["new.mlpk", "--name", "linked", "-o", file],
            "sign": [file, "--key", make_keys(folder)[0]],
            "pull": [reference, *registry.flags, "-o", file],
            "image": ["new.mlpk", "-t", "localhost/net:1", "-o", file],
            "extract": ["new.mlpk", "-C", self.out],
        }
        # Some of what extract writes is there already, and some files and folders are not.
        mlpack("extract", "old.mlpk", "-C", "before")
        shutil.rmtree(folder / "before/extras")
        shutil.copy(folder / "old.mlpk", folder / "before/file")
        self.before = snapshot(folder / "before")
        self.rehearsals = {}

    def start(self, command, **variables):
        shutil.rmtree(self.out, ignore_errors=True)
        shutil.copytree(self.mlpack.folder / "before", self.out)
        return subprocess.Popen(
            [MLPACK, command, *self.arguments[command]],
            cwd=self.mlpack.folder,
            env=self.env | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=default_signals,
        )

    def rehearse(self, command, **variables):
        """The calls that the command makes when nothing goes wrong, and what it leaves."""
        key = (command, *variables)
        if key not in self.rehearsals:
            log = self.mlpack.folder / "-".join(key)
            process = self.start(command, FAULT_LOG=log, **variables)
            message = process.communicate()[1]
            assert process.returncode == 0, message
            calls, after = log.read_text().split(), snapshot(self.out)
            assert after != self.before
            assert calls.index("write") < calls.index("fsync") < calls.index("rename")
            self.rehearsals[key] = calls, after
        return self.rehearsals[key]

    def check(self, command, fault, number, **variables):
        calls, after = self.rehearse(command, **variables)
        call = calls[number - 1]
        what = fault if fault in CAUSES else int(signal.Signals[fault])
        nth, log = calls[:number].count(call), self.mlpack.folder / "calls"
        while True:
            log.write_text("")
            process = self.start(
                command, FAULT=what, FAULT_CALL=call, FAULT_AT=nth, FAULT_LOG=log, **variables
            )
            message = process.communicate(timeout=600)[1]
            made = log.read_text().split().count(call)
            if made >= nth:
                break
            # A download comes in another number of pieces each time, so the fault moves to its last one.
            assert (command, call) == ("pull", "write") and made > 0, message
            nth = made
        status, now = process.returncode, snapshot(self.out)
        where = f"{fault} at {call} {nth}, gave {status}: {message}"

        if fault == "SIGKILL":
            assert status == -what, where
            for path in self.before | after | now:
                if not path.name.startswith(".mlpack-"):
                    assert now.get(path) in (self.before.get(path), after.get(path)), f"{path}: {where}"
            return
        outcome = "old" if now == self.before else "new" if now == after else "neither"
        if fault not in CAUSES:
            # The command may have finished before it took the signal.
            assert (status, outcome) in [(-what, "old"), (-what, "new"), (0, "new")], where
        elif status == 0:
            # It can do without some calls, such as a second name for an old file.
            assert outcome == "new", where
            assert call not in ("write", "fsync") and (call, fault) != ("rename", "error"), where
        else:
            assert (status, outcome) == (1, "old"), where
            assert CAUSES[fault] in message and str(self.out) in message, where


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults").resolve()
    with Registry(folder / "registry") as registry:
        yield Bench(folder, registry)


def last_of_each_kind(calls):
    return sorted({call: number for number, call in enumerate(calls, 1)}.values())


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_at_the_last_write_or_rename(bench, command):
    calls, _ = bench.rehearse(command)
    for call, faults in {"write": ["full", "SIGKILL"], "rename": ["error"], "fsync": ["SIGTERM"]}.items():
        for fault in faults:
            bench.check(command, fault, len(calls) - calls[::-1].index(call))


@pytest.mark.unsanitized
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("command", "variables"),
    [("sign", {}), ("sign", NAMED), ("extract", {}), pytest.param("extract", NAMED, marks=pytest.mark.full)],
)
def test_a_fault_at_each_kind_of_call(bench, command, variables, fault):
    for number in last_of_each_kind(bench.rehearse(command, **variables)[0]):
        bench.check(command, fault, number, **variables)


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_at_every_call(bench, command, fault):
    """An error and SIGKILL come at each call, and the other faults at every tenth."""
    count = len(bench.rehearse(command)[0])
    for number in range(count, 0, -1 if fault in ("error", "SIGKILL") else -10):
        bench.check(command, fault, number)


@pytest.mark.unsanitized
@pytest.mark.parametrize("variables", [{}, NAMED], ids=["nameless", "named"])
@pytest.mark.parametrize("call", ["write", "rename"])
def test_two_builds_to_one_path_do_not_mix(bench, variables, call):
    """One stands still at its last such call, while the other runs from start to end."""
    calls, _ = bench.rehearse("build", **variables)
    first = bench.start(
        "build", FAULT=int(signal.SIGSTOP), FAULT_CALL=call, FAULT_AT=calls.count(call), **variables
    )
    file = bench.out / "file"
    try:
        assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
        file.write_text("neither")
        environment = bench.env | {name: str(value) for name, value in variables.items()}
        bench.mlpack("build", "old.onnx", *SMALL, "-o", file, env=environment)
        assert file.read_bytes() == (bench.mlpack.folder / "old.mlpk").read_bytes()
    finally:
        first.send_signal(signal.SIGCONT)
    first.communicate(timeout=600)
    assert first.returncode == 0
    assert snapshot(bench.out) == bench.before | {
        Path("file"): (bench.mlpack.folder / "new.mlpk").read_bytes()
    }


@pytest.mark.parametrize("stream", ["full", "abandoned", "closed"])
def test_a_failing_standard_output_is_a_failure(mlpack, digits, stream):
    reader, abandoned = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(abandoned, "w") as pipe:
        options, cause = {
            "full": ({"stdout": full}, "No space left"),
            "abandoned": ({"stdout": pipe}, "Broken pipe"),
            "closed": ({"preexec_fn": lambda: os.close(1)}, "Bad file descriptor"),
        }[stream]
        for arguments in [
            ["--help"],
            ["inspect", digits, "--json"],
            ["run", digits, "-i", DIGITS / "sample.npy"],
            ["verify", digits],
            ["diff", digits, digits],
            ["link", digits, "-o", "linked.mlpk"],
            ["serve", digits, "--port", "0"],
        ]:
            done = subprocess.run(
                [MLPACK, *arguments],
                cwd=mlpack.folder,
                stderr=subprocess.PIPE,
                text=True,
                timeout=600,
                **options,
            )
            assert (done.returncode, cause in done.stderr) == (1, True), (arguments, done.stderr)


def test_notes_do_not_go_into_the_package_when_standard_error_is_closed(mlpack):
    model = mlpack.save(dense_model(0, rows="batch"))
    assert "note:" in mlpack("build", model, *SMALL, "-o", "open.mlpk").stderr
    mlpack("build", model, *SMALL, "-o", "closed.mlpk", preexec_fn=lambda: os.close(2))
    assert (mlpack.folder / "closed.mlpk").read_bytes() == (mlpack.folder / "open.mlpk").read_bytes()


def test_a_slow_reader_of_a_non_blocking_pipe_gets_everything(mlpack):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    os.set_blocking(writer, False)
    with subprocess.Popen([MLPACK, "inspect", "--schema"], stdout=writer) as process, open(reader) as pipe:
        os.close(writer)
        assert pipe.read() == mlpack("inspect", "--schema").stdout
    assert process.returncode == 0


def test_special_files_are_neither_waited_for_nor_read_for_ever(mlpack, digits):
    (mlpack.folder / "out").mkdir()
    os.mkfifo(mlpack.folder / "out/manifest.json")
    assert "not a plain file" in mlpack("extract", digits, "-C", "out", status=1, timeout=60).stderr
    assert "is a device" in mlpack("inspect", "/dev/urandom", status=1, timeout=10).stderr
