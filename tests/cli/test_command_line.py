"""Usage, messages, exit statuses, and what failed or interrupted commands leave behind."""

import filecmp
import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from harness import DIGITS, MLPACK, make_model

MODEL = DIGITS / "digits.onnx"
SAMPLE = DIGITS / "sample.npy"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "the command is missing"),
        (["biuld"], 'did you mean "build"?'),
        (["--verison"], 'did you mean "--version"?'),
        (["frobnicate"], "commands: build, inspect"),
        (["build"], "MODEL is missing"),
        (["build", MODEL, "--traget=aarch64"], 'did you mean "--target"?'),
        (["build", MODEL, "--target", "x86_64"], 'did you mean "x86-64"?'),
        (["build", MODEL, "--target", "arm64"], 'did you mean "aarch64"?'),
        (["build", MODEL, "--name", "my-model"], 'did you mean "my_model"?'),
        (["build", MODEL, "--optimize", "sped"], 'did you mean "speed"?'),
        (["build", MODEL, "--dim", "seq"], "NAME=1..512"),
        (["build", MODEL, "--dim", "seq=9..2"], "did you mean 2..9?"),
        (["build", MODEL, "--dim", "a=1", "--dim", "a=2"], '"a" twice'),
        (["build", MODEL, "--shape", "image=1xx64"], "whole number"),
        (["build", MODEL, "--shape", "image=-1x64"], '"-1"'),
        (["build", MODEL, "--disable-pass", "nothing"], "choices:"),
        (["build", MODEL, "--disable-pass", "fsue"], 'did you mean "fuse"'),
        (["build", MODEL, "-j", "0"], "from 1 to"),
        (["build", MODEL, "-o"], "--output"),
        (["build", MODEL, MODEL], 'the function "digits"'),
        (["run", "p.mlpk", "--bnech"], 'did you mean "--bench"?'),
        (["run", "p.mlpk", "--format", "pb"], "-o DIR"),
        (["run", "p.mlpk", "--repeat", "3"], "--bench"),
        (["inspect", "a", "b", "c"], '"c" is one too many'),
        (["extract", "p.mlpk"], "-C DIR is missing"),
        (["verify"], "PACKAGE is missing"),
    ],
)
def test_wrong_usage(mlpack, arguments, words):
    done = mlpack(*arguments, status=2)
    assert words in done.stderr
    assert done.stdout == ""
    assert not list(mlpack.folder.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["build", "absent.onnx"], "absent.onnx: No such file"),
        (["build", MODEL, "-o", "absent/p.mlpk"], "cannot write absent/p.mlpk"),
        (["build", MODEL, "--const", "image=absent.npy"], "absent.npy"),
        (["inspect", MODEL], "mlpack build"),
        (["inspect", "."], "is a folder"),
        (["verify", SAMPLE], "is not a package"),
    ],
)
def test_refusals(mlpack, arguments, words):
    done = mlpack(*arguments, status=1)
    assert words in done.stderr
    assert done.stdout == ""
    assert not list(mlpack.folder.iterdir())


def test_the_help_of_build_has_the_common_flags_first(mlpack):
    groups = {
        heading: re.findall(r"(?m)^  (?:-\w,)?(--[a-z-]+)", body)
        for heading, body in re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", mlpack("build", "--help").stdout)
    }
    assert list(groups)[:2] == ["Positionals", "Options"]
    assert list(groups)[-3:] == ["Tuning", "Debugging", "Examples"]
    for flag, flags in zip(
        ["--target", "--dim", "--task", "--quantize"], list(groups.values())[1:], strict=False
    ):
        assert flag in flags
    assert "--output" in groups["Options"]
    assert "--schedule" in groups["Tuning"]
    assert "--dump-ir" in groups["Debugging"]
    assert max(map(len, groups.values())) <= 10


def test_default_name_is_the_stem_as_an_identifier(mlpack):
    (mlpack.folder / "my model-v1.2.onnx").write_bytes(MODEL.read_bytes())
    assert mlpack("build", "my model-v1.2.onnx").stdout == ""
    assert mlpack.manifest("my_model_v1_2.mlpk")["functions"][0]["symbol"] == "my_model_v1_2_predict"


def test_build_does_not_overwrite_its_model(mlpack):
    (mlpack.folder / "m.onnx").write_bytes(MODEL.read_bytes())
    assert "replace the model" in mlpack("build", "m.onnx", "-o", "./m.onnx", status=1).stderr


def test_several_models_give_a_function_each(mlpack):
    paths = [
        mlpack.save(make_model(f"g (float[2] x) => (float[2] y) {{ y = {op}(x) }}"), name)
        for op, name in [("Neg", "negate"), ("Abs", "magnitude")]
    ]
    mlpack("build", *paths, "--name", "both")
    x = {"x": np.float32([-1, 2])}
    assert mlpack.run("both.mlpk", x, "negate")["y"].tolist() == [1, -2]
    assert mlpack.run("both.mlpk", x, "magnitude")["y"].tolist() == [1, 2]
    assert "magnitude" in mlpack("run", "both.mlpk", "-i", "input_0.npy", status=1).stderr
    mlpack("verify", "both.mlpk")


def test_shape_dim_and_const_flags(mlpack):
    model = make_model("g (float[n,?] x, float[3] b, float[m] z) => (float[n,3] y, float[m] w)"
                       "{ y = Add(x, b)  w = Neg(z) }")  # fmt: skip
    (mlpack.folder / "k=v").mkdir()
    np.savez(mlpack.folder / "k=v/b.npz", other=0, b=np.float32([1, 2, 3]))
    package = mlpack.build(model, "--shape", "x=1..4x3", "--dim", "m=2", "--const", "b=k=v/b.npz")
    inputs = mlpack.manifest(package)["functions"][0]["inputs"]
    assert [(port["name"], port["max_shape"]) for port in inputs] == [("x", [4, 3]), ("z", [2])]
    outputs = mlpack.run(package, {"x": np.ones((2, 3), np.float32), "z": np.float32([1, 2])})
    assert outputs["y"].tolist() == [[2, 3, 4]] * 2


def test_dump_ir_writes_each_stage(mlpack):
    mlpack("build", MODEL, "--dump-ir", "ir")
    dumps = sorted((mlpack.folder / "ir").iterdir())
    assert len(dumps) > 2
    assert "softmax" in dumps[0].read_text()


def test_inspect(mlpack, digits):
    signature = "predict(image: f32[1,64]) -> (scores: f32[1,10])"
    assert signature in mlpack("inspect", digits).stdout
    assert "stack" in mlpack("inspect", digits, "predict").stdout
    assert "digits_query" in mlpack("inspect", digits, "--symbols").stdout
    assert "libdigits.a" in mlpack("inspect", digits, "--files").stdout
    assert json.loads(mlpack("inspect", digits, "predict", "--json").stdout)["symbol"] == "digits_predict"
    message = mlpack("inspect", digits, "predcit", status=1).stderr
    assert 'did you mean "predict"?' in message
    assert signature in message


def test_a_full_standard_output_is_a_failure(digits):
    with open("/dev/full", "w") as full:
        done = subprocess.run([MLPACK, "inspect", digits], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "No space left" in done.stderr


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("command", ["build", "extract", "run"])
def test_a_failing_write_changes_nothing(mlpack, digits, command):
    (mlpack.folder / "old.npz").write_text("old")
    before = snapshot(mlpack.folder)
    arguments, limit = {
        "build": ([MODEL, "-o", "old.npz"], 60_000),
        "extract": ([digits, "-C", "new/folder"], 10_000),
        "run": ([digits, "-i", SAMPLE, "-o", "old.npz"], 100),
    }[command]

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert "File too large" in mlpack(command, *arguments, status=1, preexec_fn=lower_limit).stderr
    assert snapshot(mlpack.folder) == before


def start_stalled_build(mlpack, **options):
    """A build that has opened its output, and then waits for a model that comes through a pipe."""
    os.mkfifo(mlpack.folder / "slow.onnx")
    process = subprocess.Popen(
        [MLPACK, "build", "slow.onnx", "-o", "old.mlpk"],
        cwd=mlpack.folder,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    )
    return process, open(mlpack.folder / "slow.onnx", "wb")  # returns once the build has opened it


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_keeps_the_old_package(mlpack, number):
    (mlpack.folder / "old.mlpk").write_text("old")
    process, pipe = start_stalled_build(mlpack)
    with pipe:
        process.send_signal(number)
        assert process.wait(timeout=30) == -number
    assert sorted(path.name for path in mlpack.folder.iterdir()) == ["old.mlpk", "slow.onnx"]
    assert (mlpack.folder / "old.mlpk").read_text() == "old"


def test_a_long_build_shows_progress_on_a_terminal(mlpack):
    ours, theirs = pty.openpty()
    process, pipe = start_stalled_build(mlpack, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    with pipe:
        time.sleep(0.5)
        pipe.write(MODEL.read_bytes())
    assert process.wait(timeout=60) == 0
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert mlpack.manifest("old.mlpk")["sources"][0]["size"] == MODEL.stat().st_size
    assert "compiling for" in shown
    assert shown.split("\x1b[K")[-1].startswith("built: old.mlpk")


@pytest.mark.parametrize("has_name", [True, False])
def test_a_link_to_standard_output_is_written_through(mlpack, digits, has_name):
    """As /dev/stdout is, when standard output is a file."""
    link = mlpack.folder / "out.json"
    link.symlink_to("/proc/self/fd/1")
    with open(mlpack.folder / "log", "a+") as log:
        print("earlier", file=log, flush=True)
        if not has_name:
            (mlpack.folder / "log").unlink()
        subprocess.run(
            [MLPACK, "run", digits, "-i", DIGITS / "sample.npy", "-o", link], stdout=log, check=True
        )
        log.seek(0)
        text = log.read()
    assert text.startswith("earlier\n") and '"scores": [[' in text
    assert link.is_symlink()


@pytest.mark.parametrize("depfile", ["./digits.onnx", "digits.mlpk"])
def test_a_depfile_replaces_neither_the_model_nor_the_package(mlpack, depfile):
    model = shutil.copy(DIGITS / "digits.onnx", mlpack.folder)
    assert "would replace" in mlpack("build", "digits.onnx", "--depfile", depfile, status=1).stderr
    assert filecmp.cmp(model, DIGITS / "digits.onnx", shallow=False)
