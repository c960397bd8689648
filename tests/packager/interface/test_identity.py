"""One model never stands in for another: in a file that changes, in a link, or in a host of plugins."""

import shutil

import numpy as np
import pytest
from c_programs import WARNINGS, linking, run_c
from harness import Mlpack, assert_agree, execute, make_model
from python_models import python
from serving import Server

WIDTH = 2048
X = {"x": np.ones((1, WIDTH), np.float32)}


def scaling(factor):
    weights = {"w": np.full((WIDTH, 4), factor / WIDTH, np.float32)}
    return make_model(f"g (float[1,{WIDTH}] x) => (float[1,4] y) {{ y = MatMul(x, w) }}", weights)


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two packages called model, which give 1 and 2."""
    return [Mlpack(tmp_path_factory.mktemp("twin")).build(scaling(factor)) for factor in (1, 2)]


@pytest.fixture
def live(tmp_path, twins):
    return shutil.copy(twins[0], tmp_path / "live.mlpk")


def unpacked(package):
    return Mlpack(package.parent).unpack(package)


def test_a_server_keeps_the_bytes_that_it_checked(live, twins):
    with Server(live) as server:
        for content in (twins[1].read_bytes(), b""):
            live.write_bytes(content)
            assert_agree(server.infer("model", X), {"y": np.ones((1, 4), np.float32)})


def test_python_keeps_them_also_in_a_pickle(live, twins):
    program = f"""
        import pathlib, pickle
        live, other = map(pathlib.Path, sys.argv[1:])
        predict = mlpack_aot.load(live).predict
        for content in (other.read_bytes(), b""):
            live.write_bytes(content)
            for function in (predict, pickle.loads(pickle.dumps(predict))):
                print(function(np.ones((1, {WIDTH}), np.float32))[0, 0])"""
    assert python(program, live, twins[1]).split() == ["1.0"] * 4


CALLER = f"""
    #include "model.h"
    float CALLER(void) {{
      static uint8_t workspace[MODEL_WORKSPACE_BYTES + 1] __attribute__((aligned(64)));
      static float x[{WIDTH}], y[4];
      model_instance instance;
      for (int i = 0; i < {WIDTH}; ++i) x[i] = 1;
      if (model_init(&instance, workspace, sizeof workspace, 0) || model_predict(&instance, x, y)) return -1;
      return y[0];
    }}"""
MAIN = 'float one(void), two(void); int main(void) { printf("%g %g", one(), two()); }'


def callers(folder, twins, *flags):
    """An object or a plugin for each twin."""
    (folder / "caller.c").write_text(CALLER)
    for name, package in zip(("one", "two"), twins, strict=True):
        include, library = linking(unpacked(package))
        rest = [] if "-c" in flags else [library]
        execute(
            "gcc", *WARNINGS, *flags, f"-DCALLER={name}", include, "caller.c", *rest, "-o", name, cwd=folder
        )
        yield folder / name


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_two_builds_of_one_name_do_not_link(tmp_path, twins, linker):
    objects = list(callers(tmp_path, twins, "-c", "-O2", "-ffunction-sections", "-fdata-sections"))
    libraries = [linking(unpacked(package))[1] for package in twins]
    flags = [f"-fuse-ld={linker}", "-Wl,--gc-sections"]
    with pytest.raises(AssertionError, match=r"(multiple definition of|duplicate symbol:) .?model_"):
        run_c(tmp_path, MAIN, *objects, *libraries, *flags, compiler="clang-19")


def test_each_plugin_has_its_own(tmp_path, twins):
    assert run_c(tmp_path, MAIN, *callers(tmp_path, twins, "-shared", "-fPIC")) == "1 2"


def test_two_headers_do_not_share_a_file(tmp_path, twins):
    (tmp_path / "both.c").write_text("".join(f'#include "{unpacked(p)}/include/model.h"\n' for p in twins))
    done = execute("gcc", "-fsyntax-only", f"-I{unpacked(twins[0])}/include", tmp_path / "both.c", status=1)
    assert "--name" in done.stderr


def test_verify_runs_the_sources_of_a_target_that_is_not_this_machine(mlpack):
    np.savez(mlpack.folder / "call.npz", **X, y=np.ones((1, 4), np.float32))
    package = mlpack.build(scaling(1), "--target", "cortex-m4", "--test-vector", "call.npz")
    report = mlpack("verify", package).stdout
    assert ": ok\n" in report
    assert "1 vector passed on the sources for cortex-m4" in report


def test_verify_says_ok_only_after_a_vector(mlpack, twins):
    untested = mlpack.build(scaling(1), "--no-vectors")
    for arguments in ([untested], [twins[0], "--no-vectors"]):
        assert mlpack("verify", *arguments).stdout.splitlines()[0].endswith(": intact, but not tested")
