"""mlpack_aot.build, and how it finds the command."""

import os
import shutil
import sys
from pathlib import Path

import mlpack_aot
import numpy as np
import pytest
from harness import DIGITS, MLPACK, SITE, execute, make_model
from python_models import COUNTER, python

pytestmark = pytest.mark.unsanitized  # the interpreter is not built with the sanitisers

SCALE = make_model("g (float[batch,seq] x, float[1] by) => (float[batch,seq] y) { y = Mul(x, by) }")
QUICK = {"targets": "native", "vectors": False}


@pytest.fixture(autouse=True)
def in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLPK_COMMAND", raising=False)


def test_it_writes_what_the_command_does(digits):
    shutil.copy(DIGITS / "digits.onnx", ".")
    assert mlpack_aot.build("digits.onnx") == Path("digits.mlpk")
    assert Path("digits.mlpk").read_bytes() == digits.read_bytes()
    assert sorted(os.listdir()) == ["digits.mlpk", "digits.onnx"]


def test_options_and_a_model_in_memory():
    package = mlpack_aot.build(
        SCALE,
        "-à b.mlpk",
        name="scale",
        dims={"batch": np.int64(2), "seq": (1, 3)},
        constants={"by": np.float32([10])},
        optimize="size",
        jobs=1,
        flags=["--bindings", "rust"],
        **QUICK,
    )
    module = mlpack_aot.load(package)
    assert module.predict([[1, 2, 3], [4, 5, 6]]).tolist() == [[10, 20, 30], [40, 50, 60]]
    options = module.manifest.options
    assert (module.name, options.optimize.value, options.bindings[0].value) == ("scale", "size", "rust")
    assert (options.dims, options.targets, options.vectors) == (
        {"batch": "2", "seq": "1..3"},
        ["native"],
        False,
    )


def test_several_models(mlpack):
    mlpack.save(COUNTER, "-add")
    np.save("by.npy", np.float32([2]))
    package = mlpack_aot.build(
        [mlpack.save(SCALE, "scale"), "-add.onnx"],
        dims={"batch": 1, "seq": "1..2"},
        constants={"by": Path("by.npy")},
        states={"next": "kept"},
        **QUICK,
    )
    module = mlpack_aot.load(package)
    assert (package.name, module["scale"]([[4]]).item()) == ("scale.mlpk", 8)
    assert [module["-add"]([2]).item() for _ in range(2)] == [2, 4]


def test_shapes():
    package = mlpack_aot.build(SCALE, shapes={"x": [3, (1, 2)]}, **QUICK)
    assert mlpack_aot.load(package).predict.inputs[0].max_shape == [3, 2]


def test_notes_are_warnings():
    with pytest.warns(mlpack_aot.BuildNote, match="batch") as notes:
        mlpack_aot.build(SCALE, dims={"seq": 2}, **QUICK)
    assert notes[0].filename == __file__


@pytest.mark.filterwarnings("ignore::mlpack_aot.BuildNote")
def test_refusals(mlpack):
    with pytest.raises(mlpack_aot.BuildError) as caught:
        mlpack_aot.build("absent.onnx")
    assert (caught.value.exit_status, f"error: {caught.value}\n") == (
        1,
        mlpack("build", "absent.onnx", status=1).stderr,
    )
    with pytest.raises(mlpack_aot.BuildError, match="--dim seq"):
        mlpack_aot.build(SCALE)
    with pytest.raises(mlpack_aot.BuildError, match="did you mean") as caught:
        mlpack_aot.build(SCALE, optimize="sped")
    assert caught.value.exit_status == 2
    for model, options in [
        (object(), {}),
        (SCALE, {"dims": {"seq": range(4)}}),
        (SCALE, {"flags": "--scalar"}),
    ]:
        with pytest.raises(mlpack_aot.ArgumentError):
            mlpack_aot.build(model, **options)
    assert os.listdir() == []


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_where_the_command_is_found(tmp_path, monkeypatch):
    on_path, chosen, given = (
        script(tmp_path / folder / "mlpack", "") for folder in ("path", "chosen", "given")
    )
    monkeypatch.setenv("PATH", str(on_path.parent))
    assert mlpack_aot.find_command().samefile(MLPACK)
    monkeypatch.setenv("MLPK_COMMAND", str(chosen))
    assert (mlpack_aot.find_command(), mlpack_aot.find_command(given)) == (chosen, given)
    monkeypatch.setenv("MLPK_COMMAND", "nowhere")
    with pytest.raises(mlpack_aot.BuildError, match="MLPK_COMMAND is nowhere"):
        mlpack_aot.build(SCALE)

    # Away from its build folder, as when it is installed.
    shutil.copytree(SITE, "site")
    find = (sys.executable, "-c", "import mlpack_aot; print(mlpack_aot.find_command())")
    environment = {"PYTHONPATH": "site", "PATH": str(on_path.parent)}
    assert execute(*find, env=environment).stdout == f"{on_path}\n"
    assert "set MLPK_COMMAND" in execute(*find, env=environment | {"PATH": "site"}, status=1).stderr


def test_an_interrupt_lets_the_command_clean_up(tmp_path):
    once_waited_for = "until grep -q '^State:.S' /proc/$PPID/status; do :; done"
    steps = ['trap "echo > cleaned; exit 1" TERM', once_waited_for, "kill -INT $PPID"]
    command = script(tmp_path / "slow", "\n".join([*steps, "for i in $(seq 1000); do sleep 0.05; done"]))
    program = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            mlpack_aot.build("model.onnx", command=sys.argv[1])
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert python(program, command) == "interrupted\n"
    assert sorted(os.listdir()) == ["cleaned", "slow"]
